"""Bitstreams for boards, and the host side of their serial link."""
