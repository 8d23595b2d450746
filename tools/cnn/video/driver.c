hopcell_status core_check(const hopcell_bus *bus)
{
    return hopcell_read(bus, CORE_CHECKSUM) == CORE_BUILD ? HOPCELL_OK : HOPCELL_WRONG_CORE;
}

hopcell_status core_set_size(const hopcell_bus *bus, uint32_t columns, uint32_t rows)
{
    if (columns < CORE_MIN_COLUMNS || columns > CORE_MAX_COLUMNS || !rows || rows > CORE_MAX_ROWS)
        return HOPCELL_OUT_OF_RANGE;
    hopcell_write(bus, CORE_SIZE, rows << 16 | columns);
    return HOPCELL_OK;
}

hopcell_status core_set_iterations(const hopcell_bus *bus, uint32_t index, uint32_t iterations)
{
    static const uint32_t built[CORE_TEMPLATES] = CORE_MAX_ITERATIONS;
    if (index >= CORE_TEMPLATES || iterations > built[index])
        return HOPCELL_OUT_OF_RANGE;
    hopcell_write(bus, CORE_ITERATIONS0 + 4 * index, iterations);
    return HOPCELL_OK;
}

void core_start(const hopcell_bus *bus)
{
    hopcell_write(bus, CORE_ENABLE, 1);
}

hopcell_status core_stop(const hopcell_bus *bus, uint32_t polls)
{
    hopcell_write(bus, CORE_ENABLE, 0);
    while (polls--) {
        uint32_t left = hopcell_read(bus, CORE_FRAMES_OUT);
        if (left == hopcell_read(bus, CORE_FRAMES_IN))
            return HOPCELL_OK;
    }
    return HOPCELL_TIMED_OUT;
}

void core_read_counters(const hopcell_bus *bus, core_counters *counters)
{
    /* In this order, no more frames seem to have left than have begun. */
    counters->frames_out = hopcell_read(bus, CORE_FRAMES_OUT);
    counters->frames_in = hopcell_read(bus, CORE_FRAMES_IN);
    counters->short_lines = hopcell_read(bus, CORE_SHORT_LINES);
    counters->long_lines = hopcell_read(bus, CORE_LONG_LINES);
    counters->short_frames = hopcell_read(bus, CORE_SHORT_FRAMES);
    counters->long_frames = hopcell_read(bus, CORE_LONG_FRAMES);
}
