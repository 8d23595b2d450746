/* The driver of hopcell_cnn_live. Hopcell 0.1.0. SPDX-License-Identifier: BSD-2-Clause */
#include "hopcell_cnn_live_driver.h"

static void hopcell_cnn_live_switch(const hopcell_bus *bus, uint32_t bit, int on)
{
    uint32_t others = hopcell_read(bus, HOPCELL_CNN_LIVE_CONTROL) & ~bit;
    hopcell_write(bus, HOPCELL_CNN_LIVE_CONTROL, on ? others | bit : others);
}

hopcell_status hopcell_cnn_live_check(const hopcell_bus *bus)
{
    return hopcell_read(bus, HOPCELL_CNN_LIVE_CHECKSUM) == HOPCELL_CNN_LIVE_BUILD ? HOPCELL_OK : HOPCELL_WRONG_CORE;
}

hopcell_status hopcell_cnn_live_set(const hopcell_bus *bus, uint32_t offset, double value)
{
    double code = value * (offset < HOPCELL_CNN_LIVE_FIRST_POWER ? HOPCELL_CNN_LIVE_UNIT_TEMPERATURE : HOPCELL_CNN_LIVE_UNIT_POWER);
    /* Written so that NaN is refused too. */
    int fits = code >= -INT32_MAX && code <= INT32_MAX;
    if (!fits || offset < HOPCELL_CNN_LIVE_INITIAL || offset >= HOPCELL_CNN_LIVE_PEAK || offset % 4)
        return HOPCELL_OUT_OF_RANGE;
    hopcell_write(bus, offset, (uint32_t)(int32_t)(code < 0 ? code - 0.5 : code + 0.5));
    return HOPCELL_OK;
}

hopcell_status hopcell_cnn_live_run(const hopcell_bus *bus, double clock_rate, double speed)
{
    double period = HOPCELL_CNN_LIVE_TIME_PER_PASS * clock_rate / speed + 0.5;
    if (!(speed > 0 && period >= HOPCELL_CNN_LIVE_CLOCKS_PER_PASS && period <= UINT32_MAX))
        return HOPCELL_OUT_OF_RANGE;
    hopcell_cnn_live_stop(bus);
    hopcell_write(bus, HOPCELL_CNN_LIVE_PERIOD, (uint32_t)period);
    hopcell_cnn_live_switch(bus, HOPCELL_CNN_LIVE_CONTROL_RUN, 1);
    return HOPCELL_OK;
}

void hopcell_cnn_live_stop(const hopcell_bus *bus)
{
    hopcell_cnn_live_switch(bus, HOPCELL_CNN_LIVE_CONTROL_RUN, 0);
    hopcell_write(bus, HOPCELL_CNN_LIVE_ADVANCE, 0);
}

hopcell_status hopcell_cnn_live_advance(const hopcell_bus *bus, uint32_t passes, uint32_t polls)
{
    hopcell_cnn_live_stop(bus);
    hopcell_write(bus, HOPCELL_CNN_LIVE_ADVANCE, passes);
    while (polls--)
        if (!(hopcell_read(bus, HOPCELL_CNN_LIVE_STATUS) & HOPCELL_CNN_LIVE_STATUS_BUSY))
            return HOPCELL_OK;
    return HOPCELL_TIMED_OUT;
}

void hopcell_cnn_live_stream(const hopcell_bus *bus, int on)
{
    hopcell_cnn_live_switch(bus, HOPCELL_CNN_LIVE_CONTROL_STREAM, on);
}

hopcell_status hopcell_cnn_live_read(const hopcell_bus *bus, hopcell_cnn_live_readings *readings, uint32_t tries)
{
    uint32_t index, status;
    int is_one_pass;
    do {
        readings->passes = hopcell_read(bus, HOPCELL_CNN_LIVE_PASSES);
        for (index = 0; index < HOPCELL_CNN_LIVE_READING_COUNT; index++) {
            int32_t code = (int32_t)hopcell_read(bus, HOPCELL_CNN_LIVE_PEAK + 4 * index);
            readings->values[index] = code / HOPCELL_CNN_LIVE_UNIT_TEMPERATURE;
        }
        status = hopcell_read(bus, HOPCELL_CNN_LIVE_STATUS);
        is_one_pass = readings->passes == hopcell_read(bus, HOPCELL_CNN_LIVE_PASSES);
    } while (!is_one_pass && tries-- > 1);
    readings->is_late = (status & HOPCELL_CNN_LIVE_STATUS_LATE) != 0;
    if (status & HOPCELL_CNN_LIVE_STATUS_OVERFLOW)
        return HOPCELL_FAULT;
    return is_one_pass ? HOPCELL_OK : HOPCELL_TIMED_OUT;
}
