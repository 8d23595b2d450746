// Clocks a Verilated core and moves beats between its channels and the caller's arrays.
// `ports.h` lists CLOCK(name) or PORT(name) for each port, in manifest order. All clocks tick
// together.

#include <cstdint>
#include <cstring>
#include <memory>
#include <random>
#include <vector>

#include "Vtop.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

double sc_time_stamp() { return 0; }

namespace {

struct Pin {
    void* value;
    size_t bytes;
};

// The three structures below are rows of int64 arrays on the Python side.
struct Column {
    int64_t port, channel, words;
    uint64_t* beats;  // Null drives an input with 0, and discards an output.
};

struct Channel {
    int64_t is_input, valid, ready, count, done, active;
    int64_t* times;
    const int64_t* not_before;  // The earliest clock of each beat, or null.
};

struct Counters {
    int64_t clocks, quiet_clocks;
};

struct Core {
    VerilatedContext context;
    std::unique_ptr<Vtop> top;
    std::vector<Pin> pins;
    std::vector<uint8_t*> clocks;
    std::mt19937_64 random;

    uint8_t& bit(int64_t port) { return *static_cast<uint8_t*>(pins[port].value); }
    bool happens(double chance) { return chance > 0 && (random() >> 11) * 0x1p-53 < chance; }
    void drive_clocks(uint8_t level) {
        for (uint8_t* clock : clocks) *clock = level;
        top->eval();
    }
    void settle() { drive_clocks(0); }
    void tick() { drive_clocks(1); }
};

}  // namespace

EXPORT Core* hopcell_open(uint64_t seed, int64_t reset_clocks) {
    auto* core = new Core;
    core->context.threads(1);
    core->top = std::make_unique<Vtop>(&core->context);
    core->random.seed(seed);
#define PORT(name) core->pins.push_back({&core->top->name, sizeof core->top->name});
#define CLOCK(name) PORT(name) core->clocks.push_back(&core->top->name);
#include "ports.h"
    for (int64_t clock = 0; clock <= reset_clocks; ++clock) {
        core->top->aresetn = clock == reset_clocks;
        core->settle();
        core->tick();
    }
    return core;
}

EXPORT void hopcell_close(Core* core) {
    Verilated::threadContextp(&core->context);
    delete core;
}

// Runs at most `limit` clocks, and returns how many channels are unfinished.
EXPORT int64_t hopcell_run(Core* core, Channel* channels, int64_t channel_count,
                           const Column* columns, int64_t column_count, Counters* counters,
                           int64_t limit, double idle, double stall) {
    for (;; --limit) {
        int64_t unfinished = 0;
        for (Channel* c = channels; c < channels + channel_count; ++c)
            unfinished += c->done < c->count;
        if (!unfinished || !limit) return unfinished;

        for (Channel* c = channels; c < channels + channel_count; ++c) {
            bool is_due = c->done < c->count;
            if (is_due && c->not_before && c->not_before[c->done] > counters->clocks)
                is_due = counters->quiet_clocks = 0;  // A planned pause is no hang.
            // A source may not withdraw a beat that it has offered.
            if (!(c->is_input && c->active))
                c->active = is_due && !core->happens(c->is_input ? idle : stall);
            core->bit(c->is_input ? c->valid : c->ready) = c->active;
        }
        for (const Column* k = columns; k < columns + column_count; ++k) {
            const Channel& c = channels[k->channel];
            const Pin& pin = core->pins[k->port];
            if (!c.is_input || !c.count) continue;
            // An idle bus shows other beats, so that a core which reads it goes wrong.
            int64_t beat = c.active ? c.done : counters->clocks % c.count;
            if (k->beats) std::memcpy(pin.value, k->beats + beat * k->words, pin.bytes);
            else std::memset(pin.value, 0, pin.bytes);
        }
        core->settle();
        for (const Column* k = columns; k < columns + column_count; ++k) {
            const Channel& c = channels[k->channel];
            const Pin& pin = core->pins[k->port];
            if (!c.is_input && k->beats && c.active && core->bit(c.valid))
                std::memcpy(k->beats + c.done * k->words, pin.value, pin.bytes);
        }
        ++counters->quiet_clocks;
        for (Channel* c = channels; c < channels + channel_count; ++c) {
            if (!core->bit(c->valid) || !core->bit(c->ready)) continue;
            c->times[c->done++] = counters->clocks;
            c->active = counters->quiet_clocks = 0;
        }
        core->tick();
        ++counters->clocks;
    }
}
