static const int core_state_fields[] = CORE_STATE_FIELDS;
static const int core_constant_fields[] = CORE_CONSTANT_FIELDS;
static const int core_table_fields[] = CORE_TABLE_FIELDS;
static const int core_setting_fields[] = CORE_SETTING_FIELDS;
static const uint32_t core_limits[] = CORE_LIMITS, core_reach[] = CORE_REACH;

/* A tile along one axis: where it starts, its halo, what it keeps, and its other halo. */
typedef struct core_span {
    uint32_t first, before, kept, after;
} core_span;

static uint64_t core_units(uint64_t count, uint32_t unit)
{
    return (count + unit - 1) / unit;
}

static uint32_t core_width(int field)
{
    return (uint32_t)(field < 0 ? -field : field);
}

/* The bits of the first `count` fields, or of all if there are fewer. */
static uint32_t core_bits(const int *fields, uint32_t count)
{
    uint32_t bits = 0;
    while (count-- && *fields)
        bits += core_width(*fields++);
    return bits;
}

/* Writes a code from that bit on, if it fits its field. */
static int core_store(uint8_t *memory, uint64_t bit, int field, int64_t code)
{
    uint32_t width = core_width(field), index;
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
static uint32_t core_grid_offset(const core_job *job, int grid)
{
    return job->program - (job->grids - (uint32_t)grid) * job->grid_bytes;
}

/* Finds a cell's field: returns its width as the lists give it, or 0 if there is none. */
static int core_locate(const core_job *job, int grid, uint32_t field, const uint32_t at[3],
                       uint64_t *bit)
{
    int is_constant = grid == CORE_CONSTANTS;
    const int *fields = is_constant ? core_constant_fields : core_state_fields;
    uint32_t words = is_constant ? CORE_CONSTANT_WORDS : CORE_STATE_WORDS;
    uint32_t cell_bits = core_bits(fields, UINT32_MAX), axis;
    uint64_t line = (uint64_t)at[0] * job->cells[1] + at[1];
    uint64_t beat = line * job->line_groups * CORE_GROUP + at[2] / CORE_LANES;
    for (axis = 0; axis < 3; axis++)
        if (at[axis] >= job->cells[axis])
            return 0;
    if ((!is_constant && (uint32_t)grid >= job->grids) || core_bits(fields, field) == cell_bits)
        return 0;
    *bit = 8 * (uint64_t)(is_constant ? CORE_WORD_BYTES : core_grid_offset(job, grid));
    *bit += beat * (words * 8 * CORE_WORD_BYTES / CORE_GROUP);
    *bit += at[2] % CORE_LANES * cell_bits + core_bits(fields, field);
    return fields[field];
}

/* Adds a word to the program. Returns 0 if that would leave no room for the end. */
static int core_emit(core_job *job, uint32_t word)
{
    if (job->size - job->end < 12 + CORE_WORD_BYTES)
        return 0;
    job->end += 4;
    return core_store(job->memory + job->end - 4, 0, 32, word);
}

static int core_command(core_job *job, uint32_t command, uint32_t words)
{
    return core_emit(job, command << CORE_COUNT_BITS | words);
}

/* Adds a row of the table or a setting, in whole words. Without `codes`, it is 0. */
static int core_item(core_job *job, const int *fields, const int64_t *codes)
{
    uint64_t bit = 8 * (uint64_t)job->end, words = core_units(core_bits(fields, UINT32_MAX), 32);
    int fits = 1;
    while (words--)
        fits = fits && core_emit(job, 0);
    for (; codes && *fields; bit += core_width(*fields++))
        fits = fits && core_store(job->memory, bit, *fields, *codes++);
    return fits;
}

/* Along the last axis, lengths count beats. Each tile's last beat is as short as the row's. */
static uint32_t core_halo(const core_job *job, uint32_t axis, uint32_t steps)
{
    uint32_t halo = steps * core_reach[axis], spare = job->lengths[2] * CORE_LANES - job->cells[2];
    return axis < 2 ? halo : (uint32_t)core_units(halo + spare, CORE_LANES);
}

static uint32_t core_limit(uint32_t axis)
{
    return (uint32_t)core_units(core_limits[axis], axis < 2 ? 1 : CORE_LANES);
}

/* The span of `width` that keeps the places from `start` on. It keeps none if it is too short. */
static core_span core_cut(const core_job *job, uint32_t axis, uint32_t steps, uint32_t width,
                          uint32_t start)
{
    int64_t length = job->lengths[axis], halo = core_halo(job, axis, steps);
    int64_t first = start - halo, grain = axis < 2 ? 1 : CORE_GROUP, end, stop;
    core_span span;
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
static uint32_t core_count(const core_job *job, uint32_t axis, uint32_t steps, uint32_t width)
{
    uint32_t start = 0, count = 0, kept;
    for (; start < job->lengths[axis]; start += kept, count++)
        if (!(kept = core_cut(job, axis, steps, width, start).kept))
            return 0;
    return count;
}

/* The least width with which the fewest spans cover the axis, or 0. */
static uint32_t core_tile_width(const core_job *job, uint32_t axis, uint32_t steps)
{
    uint32_t width = job->lengths[axis] + (job->periodic[axis] ? 2 * core_halo(job, axis, steps) : 0);
    uint32_t fewest;
    width = width < core_limit(axis) ? width : core_limit(axis);
    fewest = core_count(job, axis, steps, width);
    while (fewest && core_count(job, axis, steps, width - 1) == fewest)
        width--;
    return fewest ? width : 0;
}

static int core_block(core_job *job, uint32_t source, uint32_t target, const core_span spans[3])
{
    uint32_t strides[3], axis = 3;
    int fits = core_command(job, CORE_COMMAND_BLOCK, 18) && core_emit(job, source) &&
               core_emit(job, job->has_constants ? CORE_WORD_BYTES : 0) && core_emit(job, target);
    strides[0] = job->line_groups * job->cells[1], strides[1] = job->line_groups, strides[2] = 1;
    while (axis--)
        fits = fits && core_emit(job, job->lengths[axis] * strides[axis]) &&
               core_emit(job, spans[axis].first * strides[axis]) &&
               core_emit(job, spans[axis].before) && core_emit(job, spans[axis].kept) &&
               core_emit(job, spans[axis].after);
    job->written += (uint32_t)core_units(spans[2].kept, CORE_GROUP) * CORE_STATE_WORDS *
                    spans[1].kept * spans[0].kept;
    return fits;
}

/* Begins a job of the array's, whose first stages take `steps` steps from step `first` on. */
static int core_frames(core_job *job, const uint32_t widths[3], uint32_t frames, uint32_t first,
                       uint32_t steps, const int64_t *settings, uint32_t period)
{
    uint32_t fields = sizeof core_setting_fields / sizeof(int) - 1, stage = CORE_STAGES;
    uint32_t words = (uint32_t)core_units(core_bits(core_setting_fields, fields), 32);
    uint32_t columns = job->cells[2] + (widths[2] - job->lengths[2]) * CORE_LANES;
    int fits = core_command(job, CORE_COMMAND_JOB, 3) && core_emit(job, columns | widths[1] << 16) &&
               core_emit(job, widths[1] >> 16 | widths[0] << 8) && core_emit(job, frames) &&
               core_command(job, CORE_COMMAND_SETTINGS, CORE_STAGES * words);
    while (stage--) {
        const int64_t *row = settings + (uint64_t)((first + stage) % period) * fields;
        fits = fits && core_item(job, core_setting_fields, stage < steps ? row : 0);
    }
    return fits;
}

/* Tiles share a job of the array's if each is long enough to push the one before it out. */
static int core_pass(core_job *job, uint32_t source, uint32_t target, uint32_t first, uint32_t steps,
                     const int64_t *settings, uint32_t period)
{
    uint32_t widths[3], starts[3] = {0, 0, 0}, earlier = job->written, tiles = 1, tile, most, axis;
    uint64_t held;
    int fits = 1;
    for (axis = 0; axis < 3; axis++) {
        if (!(widths[axis] = core_tile_width(job, axis, steps)))
            return 0;
        tiles *= core_count(job, axis, steps, widths[axis]);
    }
    held = ((uint64_t)core_reach[0] * widths[1] + core_reach[1]) * widths[2] + core_reach[2];
    most = (uint64_t)widths[0] * widths[1] * widths[2] >= (CORE_STAGES + 1) * held ? UINT16_MAX : 1;
    for (tile = 0; fits && tile < tiles; tile++) {
        core_span spans[3];
        if (tile % most == 0)
            fits = core_frames(job, widths, tiles - tile < most ? tiles - tile : most, first, steps,
                               settings, period);
        if (tile == 0)
            fits = fits && core_command(job, CORE_COMMAND_WAIT, 1) && core_emit(job, earlier);
        for (axis = 0; axis < 3; axis++)
            spans[axis] = core_cut(job, axis, steps, widths[axis], starts[axis]);
        fits = fits && core_block(job, source, target, spans);
        for (axis = 3; axis-- && (starts[axis] += spans[axis].kept) == job->lengths[axis];)
            starts[axis] = 0;
    }
    return fits;
}

/* Takes the `longer` job if it fits. The end follows the program, and the next command replaces it. */
static hopcell_status core_settle(core_job *job, const core_job *longer, int fits)
{
    if (fits)
        *job = *longer;
    core_store(job->memory + job->end, 0, 32, (uint32_t)CORE_COMMAND_END << CORE_COUNT_BITS | 1);
    core_store(job->memory + job->end, 32, 32, job->written);
    return fits ? HOPCELL_OK : HOPCELL_OUT_OF_RANGE;
}

hopcell_status core_check(const hopcell_bus *bus)
{
    return hopcell_read(bus, CORE_CHECKSUM) == CORE_BUILD ? HOPCELL_OK : HOPCELL_WRONG_CORE;
}

hopcell_status core_begin(core_job *job, void *memory, uint32_t size, const uint32_t cells[3],
                          const int periodic[3], uint32_t grids)
{
    uint64_t groups, words;
    uint32_t axis, at;
    job->depth = CORE_STAGES;
    for (axis = 0; axis < 3; axis++) {
        if (!cells[axis] || cells[axis] >> 24)
            return HOPCELL_OUT_OF_RANGE;
        job->cells[axis] = cells[axis];
        job->lengths[axis] = (uint32_t)core_units(cells[axis], axis < 2 ? 1 : CORE_LANES);
        job->periodic[axis] = periodic[axis] && core_reach[axis];
    }
    /* Halos may take half of a tile. */
    for (axis = 0; axis < 3; axis++)
        while (job->depth > 1 && (job->periodic[axis] || job->lengths[axis] > core_limit(axis)) &&
               (4 * core_halo(job, axis, job->depth) > core_limit(axis) ||
                !core_tile_width(job, axis, job->depth)))
            job->depth--;
    job->line_groups = (uint32_t)core_units(job->lengths[2], CORE_GROUP);
    groups = (uint64_t)cells[0] * cells[1];
    if (groups >> CORE_COUNT_BITS || (groups *= job->line_groups) * CORE_GROUP >> CORE_COUNT_BITS ||
        grids >> 16 || (job->periodic[2] && cells[2] % CORE_LANES))
        return HOPCELL_OUT_OF_RANGE;
    words = 1 + groups * (CORE_CONSTANT_WORDS + (uint64_t)(grids + 2) * CORE_STATE_WORDS);
    if ((words + 4) * CORE_WORD_BYTES > size)
        return HOPCELL_OUT_OF_RANGE;
    job->memory = (uint8_t *)memory, job->size = size, job->grids = grids;
    job->grid_bytes = (uint32_t)(groups * CORE_STATE_WORDS * CORE_WORD_BYTES);
    job->program = job->end = (uint32_t)(words * CORE_WORD_BYTES);
    job->written = 0, job->has_constants = 0;
    for (at = 0; at < job->program; at++)
        job->memory[at] = 0;
    return core_settle(job, job, 1);
}

hopcell_status core_put(core_job *job, int grid, uint32_t field, const uint32_t at[3], int64_t code)
{
    uint64_t bit;
    int width = core_locate(job, grid, field, at, &bit);
    if (!width || !core_store(job->memory, bit, width, code))
        return HOPCELL_OUT_OF_RANGE;
    job->has_constants |= grid == CORE_CONSTANTS;
    return HOPCELL_OK;
}

hopcell_status core_get(const core_job *job, int grid, uint32_t field, const uint32_t at[3],
                        int64_t *code)
{
    uint64_t bit;
    int width = core_locate(job, grid, field, at, &bit);
    uint32_t index = core_width(width);
    if (!width)
        return HOPCELL_OUT_OF_RANGE;
    for (*code = 0; index--;) {
        int is_set = job->memory[(bit + index) / 8] >> (bit + index) % 8 & 1;
        *code = 2 * *code + (width < 0 && index + 1 == core_width(width) ? -is_set : is_set);
    }
    return HOPCELL_OK;
}

hopcell_status core_table(core_job *job, const int64_t *codes, uint32_t rows)
{
    core_job longer = *job;
    uint32_t fields = sizeof core_table_fields / sizeof(int) - 1;
    uint32_t words = (uint32_t)core_units(core_bits(core_table_fields, fields), 32);
    int fits = rows && rows <= CORE_TABLE_ROWS && core_command(&longer, CORE_COMMAND_TABLE, rows * words);
    for (; fits && rows--; codes += fields)
        fits = core_item(&longer, core_table_fields, codes);
    return core_settle(job, &longer, fits);
}

hopcell_status core_steps(core_job *job, int source, int target, uint32_t steps,
                          const int64_t *settings, uint32_t period)
{
    core_job longer = *job;
    uint32_t from = core_grid_offset(job, source), done = 0;
    int fits = (uint32_t)source < job->grids && (uint32_t)target < job->grids && source != target &&
               steps && period;
    int turn = -1;
    for (; fits && done < steps; turn = -3 - turn) {
        uint32_t count = steps - done < job->depth ? steps - done : job->depth;
        uint32_t to = core_grid_offset(job, done + count == steps ? target : turn);
        fits = core_pass(&longer, from, to, done, count, settings, period);
        from = to, done += count;
    }
    return core_settle(job, &longer, fits);
}

hopcell_status core_start(const hopcell_bus *bus, const core_job *job, uint64_t address)
{
    uint32_t size = (uint32_t)core_units(job->end + 8, CORE_WORD_BYTES) * CORE_WORD_BYTES, finished;
    if (address % 4096 || (CORE_ADDRESS_WIDTH < 64 && (address + size - 1) >> CORE_ADDRESS_WIDTH % 64))
        return HOPCELL_OUT_OF_RANGE;
    if (hopcell_read(bus, CORE_STATUS) & CORE_STATUS_BUSY)
        return HOPCELL_TIMED_OUT;
    finished = hopcell_read(bus, CORE_FINISHED);
    hopcell_write(bus, CORE_BASE, (uint32_t)address);
    hopcell_write(bus, CORE_BASE_HIGH, (uint32_t)(address >> 32));
    hopcell_write(bus, CORE_SIZE, size);
    hopcell_write(bus, CORE_PROGRAM, job->program);
    hopcell_write(bus, CORE_ACKNOWLEDGED, finished);
    hopcell_write(bus, CORE_START, (finished + 1) & UINT16_MAX);
    return HOPCELL_OK;
}

hopcell_status core_wait(const hopcell_bus *bus, uint32_t polls)
{
    uint32_t number = hopcell_read(bus, CORE_START);
    while (polls--)
        if (hopcell_read(bus, CORE_FINISHED) == number) {
            hopcell_write(bus, CORE_ACKNOWLEDGED, number);
            return hopcell_read(bus, CORE_STATUS) ? HOPCELL_FAULT : HOPCELL_OK;
        }
    return HOPCELL_TIMED_OUT;
}

void core_stop(const hopcell_bus *bus)
{
    hopcell_write(bus, CORE_STOP, hopcell_read(bus, CORE_START));
}
