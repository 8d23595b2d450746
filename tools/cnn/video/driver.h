/* The core filters from reset on, with the size and the times that it was built for.
   A change applies from the next frame that begins. */

/* Each counts from reset, and wraps. */
typedef struct core_counters {
    uint32_t frames_in, frames_out, short_lines, long_lines, short_frames, long_frames;
} core_counters;

/* HOPCELL_WRONG_CORE unless the core on `bus` is the one that this driver was made for. */
hopcell_status core_check(const hopcell_bus *bus);

hopcell_status core_set_size(const hopcell_bus *bus, uint32_t columns, uint32_t rows);

/* Stops the template at `index`, from 0, after fewer iterations than were built. */
hopcell_status core_set_iterations(const hopcell_bus *bus, uint32_t index, uint32_t iterations);

void core_start(const hopcell_bus *bus);

/* Drops frames from now on, and looks up to `polls` times for those begun to have left. */
hopcell_status core_stop(const hopcell_bus *bus, uint32_t polls);

void core_read_counters(const hopcell_bus *bus, core_counters *counters);
