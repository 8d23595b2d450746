static void core_switch(const hopcell_bus *bus, uint32_t bit, int on)
{
    uint32_t others = hopcell_read(bus, CORE_CONTROL) & ~bit;
    hopcell_write(bus, CORE_CONTROL, on ? others | bit : others);
}

hopcell_status core_check(const hopcell_bus *bus)
{
    return hopcell_read(bus, CORE_CHECKSUM) == CORE_BUILD ? HOPCELL_OK : HOPCELL_WRONG_CORE;
}

hopcell_status core_set(const hopcell_bus *bus, uint32_t offset, double value)
{
    double code = value * (offset < CORE_FIRST_POWER ? CORE_UNIT_TEMPERATURE : CORE_UNIT_POWER);
    /* Written so that NaN is refused too. */
    int fits = code >= -INT32_MAX && code <= INT32_MAX;
    if (!fits || offset < CORE_INITIAL || offset >= CORE_PEAK || offset % 4)
        return HOPCELL_OUT_OF_RANGE;
    hopcell_write(bus, offset, (uint32_t)(int32_t)(code < 0 ? code - 0.5 : code + 0.5));
    return HOPCELL_OK;
}

hopcell_status core_run(const hopcell_bus *bus, double clock_rate, double speed)
{
    double period = CORE_TIME_PER_PASS * clock_rate / speed + 0.5;
    if (!(speed > 0 && period >= CORE_CLOCKS_PER_PASS && period <= UINT32_MAX))
        return HOPCELL_OUT_OF_RANGE;
    core_stop(bus);
    hopcell_write(bus, CORE_PERIOD, (uint32_t)period);
    core_switch(bus, CORE_CONTROL_RUN, 1);
    return HOPCELL_OK;
}

void core_stop(const hopcell_bus *bus)
{
    core_switch(bus, CORE_CONTROL_RUN, 0);
    hopcell_write(bus, CORE_ADVANCE, 0);
}

hopcell_status core_advance(const hopcell_bus *bus, uint32_t passes, uint32_t polls)
{
    core_stop(bus);
    hopcell_write(bus, CORE_ADVANCE, passes);
    while (polls--)
        if (!(hopcell_read(bus, CORE_STATUS) & CORE_STATUS_BUSY))
            return HOPCELL_OK;
    return HOPCELL_TIMED_OUT;
}

void core_stream(const hopcell_bus *bus, int on)
{
    core_switch(bus, CORE_CONTROL_STREAM, on);
}

hopcell_status core_read(const hopcell_bus *bus, core_readings *readings, uint32_t tries)
{
    uint32_t index, status;
    int is_one_pass;
    do {
        readings->passes = hopcell_read(bus, CORE_PASSES);
        for (index = 0; index < CORE_READING_COUNT; index++) {
            int32_t code = (int32_t)hopcell_read(bus, CORE_PEAK + 4 * index);
            readings->values[index] = code / CORE_UNIT_TEMPERATURE;
        }
        status = hopcell_read(bus, CORE_STATUS);
        is_one_pass = readings->passes == hopcell_read(bus, CORE_PASSES);
    } while (!is_one_pass && tries-- > 1);
    readings->is_late = (status & CORE_STATUS_LATE) != 0;
    if (status & CORE_STATUS_OVERFLOW)
        return HOPCELL_FAULT;
    return is_one_pass ? HOPCELL_OK : HOPCELL_TIMED_OUT;
}
