/* A job is built in the core's region of memory, by core_begin, core_put, core_table and core_steps.
   Flush the processor's cache before core_start, and invalidate it before core_get.

   Values are codes in the manifest's formats. Axes are planes, rows and columns, in that order. */

/* The grid of the constants, for core_put and core_get. Grids of states are numbered from 0. */
#define CORE_CONSTANTS (-1)

/* `depth` is the steps of a whole pass. The rest is the driver's. */
typedef struct core_job {
    uint32_t depth;
    uint8_t *memory;
    uint32_t size, grids, cells[3], lengths[3], line_groups, grid_bytes, program, end, written;
    int periodic[3], has_constants;
} core_job;

/* HOPCELL_WRONG_CORE unless the core on `bus` is the one that this driver was made for. */
hopcell_status core_check(const hopcell_bus *bus);

/* Lays out a job in the `size` bytes at `memory`, with `grids` grids of states, and clears them and
   the constants. A periodic row must have a multiple of CORE_LANES cells. */
hopcell_status core_begin(core_job *job, void *memory, uint32_t size, const uint32_t cells[3],
                          const int periodic[3], uint32_t grids);

/* Sets a field of the cell `at`. The core reads the constants only if one was set before the steps
   were added. A uniform array adds its constant to each cell as each pass begins. */
hopcell_status core_put(core_job *job, int grid, uint32_t field, const uint32_t at[3], int64_t code);

hopcell_status core_get(const core_job *job, int grid, uint32_t field, const uint32_t at[3],
                        int64_t *code);

/* Loads the table for the steps that follow: `rows` rows, each with a code for each field. */
hopcell_status core_table(core_job *job, const int64_t *codes, uint32_t rows);

/* Adds `steps` steps from the grid `source` to another grid, `target`, which is a snapshot.
   `settings` has `period` rows, each with a code for each field. Step n takes row n % period. */
hopcell_status core_steps(core_job *job, int source, int target, uint32_t steps,
                          const int64_t *settings, uint32_t period);

/* Starts the job. `address` is that of its memory on the core's bus, a multiple of 4096. The job may
   be started again. HOPCELL_TIMED_OUT if the core is still busy. */
hopcell_status core_start(const hopcell_bus *bus, const core_job *job, uint64_t address);

/* Looks up to `polls` times for the job's end, and then lowers the interrupt. HOPCELL_FAULT says
   that the results mean nothing, and CORE_STATUS says why. Call it from the interrupt's handler. */
hopcell_status core_wait(const hopcell_bus *bus, uint32_t polls);

/* Abandons the job. Its memory is free when core_wait no longer times out. */
void core_stop(const hopcell_bus *bus);
