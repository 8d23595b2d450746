/* Values are in the problem's own units. The core makes no pass until it is told to. */

/* The readings after one pass. CORE_READING(readings, CORE_PEAK) gives that register's. */
typedef struct core_readings {
    uint32_t passes;
    int is_late; /* Since the last core_run, a pass was left out, so the model is behind. */
    double values[CORE_READING_COUNT];
} core_readings;

#define CORE_READING(readings, offset) ((readings).values[((offset) - CORE_PEAK) / 4])

/* HOPCELL_WRONG_CORE unless the core on `bus` is the one that this driver was made for. */
hopcell_status core_check(const hopcell_bus *bus);

/* Sets the power or the ambient whose register is at `offset`, from the next pass on.
   CORE_INITIAL starts that pass with the whole body at `value`. */
hopcell_status core_set(const hopcell_bus *bus, uint32_t offset, double value);

/* Runs at `speed` times real time. `clock_rate` is the core's clocks in a unit of time.
   HOPCELL_OUT_OF_RANGE if the core cannot go so fast, or count so long a period. */
hopcell_status core_run(const hopcell_bus *bus, double clock_rate, double speed);

/* Begins no more passes. */
void core_stop(const hopcell_bus *bus);

/* Stops, makes `passes` passes at full speed, and looks up to `polls` times for their end. */
hopcell_status core_advance(const hopcell_bus *bus, uint32_t passes, uint32_t polls);

/* Whether each pass sends its readings on m_axis, and waits until they are taken. */
void core_stream(const hopcell_bus *bus, int on);

/* Tries up to `tries` times to read all within one pass. With HOPCELL_TIMED_OUT the values are
   from several. HOPCELL_FAULT says that a temperature overflowed: set CORE_INITIAL to recover. */
hopcell_status core_read(const hopcell_bus *bus, core_readings *readings, uint32_t tries);
