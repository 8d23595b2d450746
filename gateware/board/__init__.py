"""What goes round a core to run it on a board: a self-test, and a serial link."""
