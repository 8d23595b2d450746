/* The driver of hopcell_cnn_memory. Hopcell 0.1.0. SPDX-License-Identifier: BSD-2-Clause */
#include "hopcell_cnn_memory_driver.h"

static const int hopcell_cnn_memory_state_fields[] = HOPCELL_CNN_MEMORY_STATE_FIELDS;
static const int hopcell_cnn_memory_constant_fields[] = HOPCELL_CNN_MEMORY_CONSTANT_FIELDS;
static const int hopcell_cnn_memory_table_fields[] = HOPCELL_CNN_MEMORY_TABLE_FIELDS;
static const int hopcell_cnn_memory_setting_fields[] = HOPCELL_CNN_MEMORY_SETTING_FIELDS;
static const uint32_t hopcell_cnn_memory_limits[] = HOPCELL_CNN_MEMORY_LIMITS, hopcell_cnn_memory_reach[] = HOPCELL_CNN_MEMORY_REACH;

/* A tile along one axis: where it starts, its halo, what it keeps, and its other halo. */
typedef struct hopcell_cnn_memory_span {
    uint32_t first, before, kept, after;
} hopcell_cnn_memory_span;

static uint64_t hopcell_cnn_memory_units(uint64_t count, uint32_t unit)
{
    return (count + unit - 1) / unit;
}

static uint32_t hopcell_cnn_memory_width(int field)
{
    return (uint32_t)(field < 0 ? -field : field);
}

/* The bits of the first `count` fields, or of all if there are fewer. */
static uint32_t hopcell_cnn_memory_bits(const int *fields, uint32_t count)
{
    uint32_t bits = 0;
    while (count-- && *fields)
        bits += hopcell_cnn_memory_width(*fields++);
    return bits;
}

/* Writes a code from that bit on, if it fits its field. */
static int hopcell_cnn_memory_store(uint8_t *memory, uint64_t bit, int field, int64_t code)
{
    uint32_t width = hopcell_cnn_memory_width(field), index;
    int64_t range = (int64_t)1 << (width - (field < 0));
    if (code >= range || code < (field < 0 ? -range : 0))
        return 0;
    for (index = 0; index < width; index++, bit++) {
        uint32_t others = memory[bit / 8] & ~(1u << bit % 8);
        memory[bit / 8] = (uint8_t)(others | ((uint64_t)code >> index & 1) << bit % 8);
    }
    return 1;
}

/* Memory holds the constants, two grids for passes to take turns on, the user's grids, the program.
   The constants start a word in, since an offset of 0 stands for none. */
static uint32_t hopcell_cnn_memory_grid_offset(const hopcell_cnn_memory_job *job, int grid)
{
    return job->program - (job->grids - (uint32_t)grid) * job->grid_bytes;
}

/* Finds a cell's field: returns its width as the lists give it, or 0 if there is none. */
static int hopcell_cnn_memory_locate(const hopcell_cnn_memory_job *job, int grid, uint32_t field, const uint32_t at[3],
                       uint64_t *bit)
{
    int is_constant = grid == HOPCELL_CNN_MEMORY_CONSTANTS;
    const int *fields = is_constant ? hopcell_cnn_memory_constant_fields : hopcell_cnn_memory_state_fields;
    uint32_t words = is_constant ? HOPCELL_CNN_MEMORY_CONSTANT_WORDS : HOPCELL_CNN_MEMORY_STATE_WORDS;
    uint32_t cell_bits = hopcell_cnn_memory_bits(fields, UINT32_MAX), axis;
    uint64_t line = (uint64_t)at[0] * job->cells[1] + at[1];
    uint64_t beat = line * job->line_groups * HOPCELL_CNN_MEMORY_GROUP + at[2] / HOPCELL_CNN_MEMORY_LANES;
    for (axis = 0; axis < 3; axis++)
        if (at[axis] >= job->cells[axis])
            return 0;
    if ((!is_constant && (uint32_t)grid >= job->grids) || hopcell_cnn_memory_bits(fields, field) == cell_bits)
        return 0;
    *bit = 8 * (uint64_t)(is_constant ? HOPCELL_CNN_MEMORY_WORD_BYTES : hopcell_cnn_memory_grid_offset(job, grid));
    *bit += beat * (words * 8 * HOPCELL_CNN_MEMORY_WORD_BYTES / HOPCELL_CNN_MEMORY_GROUP);
    *bit += at[2] % HOPCELL_CNN_MEMORY_LANES * cell_bits + hopcell_cnn_memory_bits(fields, field);
    return fields[field];
}

/* Adds a word to the program. Returns 0 if that would leave no room for the end. */
static int hopcell_cnn_memory_emit(hopcell_cnn_memory_job *job, uint32_t word)
{
    if (job->size - job->end < 12 + HOPCELL_CNN_MEMORY_WORD_BYTES)
        return 0;
    job->end += 4;
    return hopcell_cnn_memory_store(job->memory + job->end - 4, 0, 32, word);
}

static int hopcell_cnn_memory_command(hopcell_cnn_memory_job *job, uint32_t command, uint32_t words)
{
    return hopcell_cnn_memory_emit(job, command << HOPCELL_CNN_MEMORY_COUNT_BITS | words);
}

/* Adds a row of the table or a setting, in whole words. Without `codes`, it is 0. */
static int hopcell_cnn_memory_item(hopcell_cnn_memory_job *job, const int *fields, const int64_t *codes)
{
    uint64_t bit = 8 * (uint64_t)job->end, words = hopcell_cnn_memory_units(hopcell_cnn_memory_bits(fields, UINT32_MAX), 32);
    int fits = 1;
    while (words--)
        fits = fits && hopcell_cnn_memory_emit(job, 0);
    for (; codes && *fields; bit += hopcell_cnn_memory_width(*fields++))
        fits = fits && hopcell_cnn_memory_store(job->memory, bit, *fields, *codes++);
    return fits;
}

/* Along the last axis, lengths count beats. Each tile's last beat is as short as the row's. */
static uint32_t hopcell_cnn_memory_halo(const hopcell_cnn_memory_job *job, uint32_t axis, uint32_t steps)
{
    uint32_t halo = steps * hopcell_cnn_memory_reach[axis], spare = job->lengths[2] * HOPCELL_CNN_MEMORY_LANES - job->cells[2];
    return axis < 2 ? halo : (uint32_t)hopcell_cnn_memory_units(halo + spare, HOPCELL_CNN_MEMORY_LANES);
}

static uint32_t hopcell_cnn_memory_limit(uint32_t axis)
{
    return (uint32_t)hopcell_cnn_memory_units(hopcell_cnn_memory_limits[axis], axis < 2 ? 1 : HOPCELL_CNN_MEMORY_LANES);
}

/* The span of `width` that keeps the places from `start` on. It keeps none if it is too short. */
static hopcell_cnn_memory_span hopcell_cnn_memory_cut(const hopcell_cnn_memory_job *job, uint32_t axis, uint32_t steps, uint32_t width,
                          uint32_t start)
{
    int64_t length = job->lengths[axis], halo = hopcell_cnn_memory_halo(job, axis, steps);
    int64_t first = start - halo, grain = axis < 2 ? 1 : HOPCELL_CNN_MEMORY_GROUP, end, stop;
    hopcell_cnn_memory_span span;
    if (!job->periodic[axis])
        first = first < 0 ? 0 : first + width > length ? length - width : first;
    end = first + width;
    stop = end >= length + halo * job->periodic[axis] ? length : (end - halo) / grain * grain;
    span.first = (uint32_t)((first % length + length) % length);
    span.before = (uint32_t)(start - first);
    span.kept = stop > start ? (uint32_t)(stop - start) : 0;
    span.after = (uint32_t)(end - stop);
    return span;
}

/* How many such spans cover the axis, or 0 if they cannot. */
static uint32_t hopcell_cnn_memory_count(const hopcell_cnn_memory_job *job, uint32_t axis, uint32_t steps, uint32_t width)
{
    uint32_t start = 0, count = 0, kept;
    for (; start < job->lengths[axis]; start += kept, count++)
        if (!(kept = hopcell_cnn_memory_cut(job, axis, steps, width, start).kept))
            return 0;
    return count;
}

/* The least width with which the fewest spans cover the axis, or 0. */
static uint32_t hopcell_cnn_memory_tile_width(const hopcell_cnn_memory_job *job, uint32_t axis, uint32_t steps)
{
    uint32_t width = job->lengths[axis] + (job->periodic[axis] ? 2 * hopcell_cnn_memory_halo(job, axis, steps) : 0);
    uint32_t fewest;
    width = width < hopcell_cnn_memory_limit(axis) ? width : hopcell_cnn_memory_limit(axis);
    fewest = hopcell_cnn_memory_count(job, axis, steps, width);
    while (fewest && hopcell_cnn_memory_count(job, axis, steps, width - 1) == fewest)
        width--;
    return fewest ? width : 0;
}

static int hopcell_cnn_memory_block(hopcell_cnn_memory_job *job, uint32_t source, uint32_t target, const hopcell_cnn_memory_span spans[3])
{
    uint32_t strides[3], axis = 3;
    int fits = hopcell_cnn_memory_command(job, HOPCELL_CNN_MEMORY_COMMAND_BLOCK, 18) && hopcell_cnn_memory_emit(job, source) &&
               hopcell_cnn_memory_emit(job, job->has_constants ? HOPCELL_CNN_MEMORY_WORD_BYTES : 0) && hopcell_cnn_memory_emit(job, target);
    strides[0] = job->line_groups * job->cells[1], strides[1] = job->line_groups, strides[2] = 1;
    while (axis--)
        fits = fits && hopcell_cnn_memory_emit(job, job->lengths[axis] * strides[axis]) &&
               hopcell_cnn_memory_emit(job, spans[axis].first * strides[axis]) &&
               hopcell_cnn_memory_emit(job, spans[axis].before) && hopcell_cnn_memory_emit(job, spans[axis].kept) &&
               hopcell_cnn_memory_emit(job, spans[axis].after);
    job->written += (uint32_t)hopcell_cnn_memory_units(spans[2].kept, HOPCELL_CNN_MEMORY_GROUP) * HOPCELL_CNN_MEMORY_STATE_WORDS *
                    spans[1].kept * spans[0].kept;
    return fits;
}

/* Begins a job of the array's, whose first stages take `steps` steps from step `first` on. */
static int hopcell_cnn_memory_frames(hopcell_cnn_memory_job *job, const uint32_t widths[3], uint32_t frames, uint32_t first,
                       uint32_t steps, const int64_t *settings, uint32_t period)
{
    uint32_t fields = sizeof hopcell_cnn_memory_setting_fields / sizeof(int) - 1, stage = HOPCELL_CNN_MEMORY_STAGES;
    uint32_t words = (uint32_t)hopcell_cnn_memory_units(hopcell_cnn_memory_bits(hopcell_cnn_memory_setting_fields, fields), 32);
    uint32_t columns = job->cells[2] + (widths[2] - job->lengths[2]) * HOPCELL_CNN_MEMORY_LANES;
    int fits = hopcell_cnn_memory_command(job, HOPCELL_CNN_MEMORY_COMMAND_JOB, 3) && hopcell_cnn_memory_emit(job, columns | widths[1] << 16) &&
               hopcell_cnn_memory_emit(job, widths[1] >> 16 | widths[0] << 8) && hopcell_cnn_memory_emit(job, frames) &&
               hopcell_cnn_memory_command(job, HOPCELL_CNN_MEMORY_COMMAND_SETTINGS, HOPCELL_CNN_MEMORY_STAGES * words);
    while (stage--) {
        const int64_t *row = settings + (uint64_t)((first + stage) % period) * fields;
        fits = fits && hopcell_cnn_memory_item(job, hopcell_cnn_memory_setting_fields, stage < steps ? row : 0);
    }
    return fits;
}

/* Tiles share a job of the array's if each is long enough to push the one before it out. */
static int hopcell_cnn_memory_pass(hopcell_cnn_memory_job *job, uint32_t source, uint32_t target, uint32_t first, uint32_t steps,
                     const int64_t *settings, uint32_t period)
{
    uint32_t widths[3], starts[3] = {0, 0, 0}, earlier = job->written, tiles = 1, tile, most, axis;
    uint64_t held;
    int fits = 1;
    for (axis = 0; axis < 3; axis++) {
        if (!(widths[axis] = hopcell_cnn_memory_tile_width(job, axis, steps)))
            return 0;
        tiles *= hopcell_cnn_memory_count(job, axis, steps, widths[axis]);
    }
    held = ((uint64_t)hopcell_cnn_memory_reach[0] * widths[1] + hopcell_cnn_memory_reach[1]) * widths[2] + hopcell_cnn_memory_reach[2];
    most = (uint64_t)widths[0] * widths[1] * widths[2] >= (HOPCELL_CNN_MEMORY_STAGES + 1) * held ? UINT16_MAX : 1;
    for (tile = 0; fits && tile < tiles; tile++) {
        hopcell_cnn_memory_span spans[3];
        if (tile % most == 0)
            fits = hopcell_cnn_memory_frames(job, widths, tiles - tile < most ? tiles - tile : most, first, steps,
                               settings, period);
        if (tile == 0)
            fits = fits && hopcell_cnn_memory_command(job, HOPCELL_CNN_MEMORY_COMMAND_WAIT, 1) && hopcell_cnn_memory_emit(job, earlier);
        for (axis = 0; axis < 3; axis++)
            spans[axis] = hopcell_cnn_memory_cut(job, axis, steps, widths[axis], starts[axis]);
        fits = fits && hopcell_cnn_memory_block(job, source, target, spans);
        for (axis = 3; axis-- && (starts[axis] += spans[axis].kept) == job->lengths[axis];)
            starts[axis] = 0;
    }
    return fits;
}

/* Takes the `longer` job if it fits. The end follows the program, and the next command replaces it. */
static hopcell_status hopcell_cnn_memory_settle(hopcell_cnn_memory_job *job, const hopcell_cnn_memory_job *longer, int fits)
{
    if (fits)
        *job = *longer;
    hopcell_cnn_memory_store(job->memory + job->end, 0, 32, (uint32_t)HOPCELL_CNN_MEMORY_COMMAND_END << HOPCELL_CNN_MEMORY_COUNT_BITS | 1);
    hopcell_cnn_memory_store(job->memory + job->end, 32, 32, job->written);
    return fits ? HOPCELL_OK : HOPCELL_OUT_OF_RANGE;
}

hopcell_status hopcell_cnn_memory_check(const hopcell_bus *bus)
{
    return hopcell_read(bus, HOPCELL_CNN_MEMORY_CHECKSUM) == HOPCELL_CNN_MEMORY_BUILD ? HOPCELL_OK : HOPCELL_WRONG_CORE;
}

hopcell_status hopcell_cnn_memory_begin(hopcell_cnn_memory_job *job, void *memory, uint32_t size, const uint32_t cells[3],
                          const int periodic[3], uint32_t grids)
{
    uint64_t groups, words;
    uint32_t axis, at;
    job->depth = HOPCELL_CNN_MEMORY_STAGES;
    for (axis = 0; axis < 3; axis++) {
        if (!cells[axis] || cells[axis] >> 24)
            return HOPCELL_OUT_OF_RANGE;
        job->cells[axis] = cells[axis];
        job->lengths[axis] = (uint32_t)hopcell_cnn_memory_units(cells[axis], axis < 2 ? 1 : HOPCELL_CNN_MEMORY_LANES);
        job->periodic[axis] = periodic[axis] && hopcell_cnn_memory_reach[axis];
    }
    /* Halos may take half of a tile. */
    for (axis = 0; axis < 3; axis++)
        while (job->depth > 1 && (job->periodic[axis] || job->lengths[axis] > hopcell_cnn_memory_limit(axis)) &&
               (4 * hopcell_cnn_memory_halo(job, axis, job->depth) > hopcell_cnn_memory_limit(axis) ||
                !hopcell_cnn_memory_tile_width(job, axis, job->depth)))
            job->depth--;
    job->line_groups = (uint32_t)hopcell_cnn_memory_units(job->lengths[2], HOPCELL_CNN_MEMORY_GROUP);
    groups = (uint64_t)cells[0] * cells[1];
    if (groups >> HOPCELL_CNN_MEMORY_COUNT_BITS || (groups *= job->line_groups) * HOPCELL_CNN_MEMORY_GROUP >> HOPCELL_CNN_MEMORY_COUNT_BITS ||
        grids >> 16 || (job->periodic[2] && cells[2] % HOPCELL_CNN_MEMORY_LANES))
        return HOPCELL_OUT_OF_RANGE;
    words = 1 + groups * (HOPCELL_CNN_MEMORY_CONSTANT_WORDS + (uint64_t)(grids + 2) * HOPCELL_CNN_MEMORY_STATE_WORDS);
    if ((words + 4) * HOPCELL_CNN_MEMORY_WORD_BYTES > size)
        return HOPCELL_OUT_OF_RANGE;
    job->memory = (uint8_t *)memory, job->size = size, job->grids = grids;
    job->grid_bytes = (uint32_t)(groups * HOPCELL_CNN_MEMORY_STATE_WORDS * HOPCELL_CNN_MEMORY_WORD_BYTES);
    job->program = job->end = (uint32_t)(words * HOPCELL_CNN_MEMORY_WORD_BYTES);
    job->written = 0, job->has_constants = 0;
    for (at = 0; at < job->program; at++)
        job->memory[at] = 0;
    return hopcell_cnn_memory_settle(job, job, 1);
}

hopcell_status hopcell_cnn_memory_put(hopcell_cnn_memory_job *job, int grid, uint32_t field, const uint32_t at[3], int64_t code)
{
    uint64_t bit;
    int width = hopcell_cnn_memory_locate(job, grid, field, at, &bit);
    if (!width || !hopcell_cnn_memory_store(job->memory, bit, width, code))
        return HOPCELL_OUT_OF_RANGE;
    job->has_constants |= grid == HOPCELL_CNN_MEMORY_CONSTANTS;
    return HOPCELL_OK;
}

hopcell_status hopcell_cnn_memory_get(const hopcell_cnn_memory_job *job, int grid, uint32_t field, const uint32_t at[3],
                        int64_t *code)
{
    uint64_t bit;
    int width = hopcell_cnn_memory_locate(job, grid, field, at, &bit);
    uint32_t index = hopcell_cnn_memory_width(width);
    if (!width)
        return HOPCELL_OUT_OF_RANGE;
    for (*code = 0; index--;) {
        int is_set = job->memory[(bit + index) / 8] >> (bit + index) % 8 & 1;
        *code = 2 * *code + (width < 0 && index + 1 == hopcell_cnn_memory_width(width) ? -is_set : is_set);
    }
    return HOPCELL_OK;
}

hopcell_status hopcell_cnn_memory_table(hopcell_cnn_memory_job *job, const int64_t *codes, uint32_t rows)
{
    hopcell_cnn_memory_job longer = *job;
    uint32_t fields = sizeof hopcell_cnn_memory_table_fields / sizeof(int) - 1;
    uint32_t words = (uint32_t)hopcell_cnn_memory_units(hopcell_cnn_memory_bits(hopcell_cnn_memory_table_fields, fields), 32);
    int fits = rows && rows <= HOPCELL_CNN_MEMORY_TABLE_ROWS && hopcell_cnn_memory_command(&longer, HOPCELL_CNN_MEMORY_COMMAND_TABLE, rows * words);
    for (; fits && rows--; codes += fields)
        fits = hopcell_cnn_memory_item(&longer, hopcell_cnn_memory_table_fields, codes);
    return hopcell_cnn_memory_settle(job, &longer, fits);
}

hopcell_status hopcell_cnn_memory_steps(hopcell_cnn_memory_job *job, int source, int target, uint32_t steps,
                          const int64_t *settings, uint32_t period)
{
    hopcell_cnn_memory_job longer = *job;
    uint32_t from = hopcell_cnn_memory_grid_offset(job, source), done = 0;
    int fits = (uint32_t)source < job->grids && (uint32_t)target < job->grids && source != target &&
               steps && period;
    int turn = -1;
    for (; fits && done < steps; turn = -3 - turn) {
        uint32_t count = steps - done < job->depth ? steps - done : job->depth;
        uint32_t to = hopcell_cnn_memory_grid_offset(job, done + count == steps ? target : turn);
        fits = hopcell_cnn_memory_pass(&longer, from, to, done, count, settings, period);
        from = to, done += count;
    }
    return hopcell_cnn_memory_settle(job, &longer, fits);
}

hopcell_status hopcell_cnn_memory_start(const hopcell_bus *bus, const hopcell_cnn_memory_job *job, uint64_t address)
{
    uint32_t size = (uint32_t)hopcell_cnn_memory_units(job->end + 8, HOPCELL_CNN_MEMORY_WORD_BYTES) * HOPCELL_CNN_MEMORY_WORD_BYTES, finished;
    if (address % 4096 || (HOPCELL_CNN_MEMORY_ADDRESS_WIDTH < 64 && (address + size - 1) >> HOPCELL_CNN_MEMORY_ADDRESS_WIDTH % 64))
        return HOPCELL_OUT_OF_RANGE;
    if (hopcell_read(bus, HOPCELL_CNN_MEMORY_STATUS) & HOPCELL_CNN_MEMORY_STATUS_BUSY)
        return HOPCELL_TIMED_OUT;
    finished = hopcell_read(bus, HOPCELL_CNN_MEMORY_FINISHED);
    hopcell_write(bus, HOPCELL_CNN_MEMORY_BASE, (uint32_t)address);
    hopcell_write(bus, HOPCELL_CNN_MEMORY_BASE_HIGH, (uint32_t)(address >> 32));
    hopcell_write(bus, HOPCELL_CNN_MEMORY_SIZE, size);
    hopcell_write(bus, HOPCELL_CNN_MEMORY_PROGRAM, job->program);
    hopcell_write(bus, HOPCELL_CNN_MEMORY_ACKNOWLEDGED, finished);
    hopcell_write(bus, HOPCELL_CNN_MEMORY_START, (finished + 1) & UINT16_MAX);
    return HOPCELL_OK;
}

hopcell_status hopcell_cnn_memory_wait(const hopcell_bus *bus, uint32_t polls)
{
    uint32_t number = hopcell_read(bus, HOPCELL_CNN_MEMORY_START);
    while (polls--)
        if (hopcell_read(bus, HOPCELL_CNN_MEMORY_FINISHED) == number) {
            hopcell_write(bus, HOPCELL_CNN_MEMORY_ACKNOWLEDGED, number);
            return hopcell_read(bus, HOPCELL_CNN_MEMORY_STATUS) ? HOPCELL_FAULT : HOPCELL_OK;
        }
    return HOPCELL_TIMED_OUT;
}

void hopcell_cnn_memory_stop(const hopcell_bus *bus)
{
    hopcell_write(bus, HOPCELL_CNN_MEMORY_STOP, hopcell_read(bus, HOPCELL_CNN_MEMORY_START));
}
