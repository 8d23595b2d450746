// Clocks a Verilated LiteX system, each clock at its own rate, and stands in for its Ethernet PHY.

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "Vtop.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

double sc_time_stamp() { return 0; }

namespace {

enum { SYSTEM, ARRAY, NETWORK, ETHERNET, CLOCKS };
// The bytes between two frames, by IEEE 802.3.
constexpr int GAP = 12;
constexpr int64_t RESET_PICOSECONDS = 200000;

struct Frame {
    int64_t not_before;
    std::vector<uint8_t> bytes;
};

struct System {
    VerilatedContext context;
    std::unique_ptr<Vtop> top;
    int64_t now = 0, periods[CLOCKS], edges[CLOCKS];
    std::deque<Frame> incoming;
    size_t position = 0;
    int gap = 0;
    std::vector<uint8_t> outgoing;

    void drive_receiver() {
        top->rx_valid = top->rx_last = 0;
        if (gap) {
            --gap;
        } else if (!incoming.empty() && incoming.front().not_before <= now) {
            const auto& bytes = incoming.front().bytes;
            top->rx_valid = 1;
            top->rx_data = bytes[position++];
            if (position < bytes.size()) return;
            top->rx_last = 1;
            incoming.pop_front();
            position = 0;
            gap = GAP;
        }
    }

    // Goes to the next rising edge, and says whether the system has finished sending a frame.
    bool step() {
        int clock = std::min_element(edges, edges + CLOCKS) - edges;
        now = edges[clock];
        edges[clock] += periods[clock];
        bool ends = false;
        if (clock == ETHERNET) {
            drive_receiver();
            if (top->tx_valid) outgoing.push_back(top->tx_data);
            ends = !top->tx_valid && !outgoing.empty();
        }
        top->reset = now < RESET_PICOSECONDS;
        // Nothing acts on a falling edge, so a clock falls when another rises, which saves a call.
        if (top->clocks >> clock & 1) {
            top->clocks = 0;
            top->eval();
        }
        top->clocks = 1 << clock;
        top->eval();
        return ends;
    }
};

}  // namespace

EXPORT System* hopcell_open(const int64_t* periods) {
    auto* system = new System;
    system->context.threads(1);
    system->top = std::make_unique<Vtop>(&system->context);
    std::copy_n(periods, CLOCKS, system->periods);
    std::copy_n(periods, CLOCKS, system->edges);
    system->top->eval();
    while (system->now < 4 * RESET_PICOSECONDS) system->step();
    return system;
}

EXPORT void hopcell_close(System* system) {
    Verilated::threadContextp(&system->context);
    delete system;
}

EXPORT int64_t hopcell_now(System* system) { return system->now; }

EXPORT void hopcell_send(System* system, const uint8_t* bytes, int64_t size, int64_t not_before) {
    system->incoming.push_back({not_before, {bytes, bytes + size}});
}

// Runs until `end` or until the system has sent a frame. Returns the frame's size, or 0.
EXPORT int64_t hopcell_run(System* system, int64_t end, uint8_t* frame, int64_t room) {
    Verilated::threadContextp(&system->context);
    while (system->now < end) {
        if (!system->step()) continue;
        int64_t size = std::min<int64_t>(system->outgoing.size(), room);
        std::copy_n(system->outgoing.begin(), size, frame);
        system->outgoing.clear();
        return size;
    }
    return 0;
}
