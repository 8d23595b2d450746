/* The driver of hopcell_cnn_video. Hopcell 0.1.0. SPDX-License-Identifier: BSD-2-Clause */
#include "hopcell_cnn_video_driver.h"

hopcell_status hopcell_cnn_video_check(const hopcell_bus *bus)
{
    return hopcell_read(bus, HOPCELL_CNN_VIDEO_CHECKSUM) == HOPCELL_CNN_VIDEO_BUILD ? HOPCELL_OK : HOPCELL_WRONG_CORE;
}

hopcell_status hopcell_cnn_video_set_size(const hopcell_bus *bus, uint32_t columns, uint32_t rows)
{
    if (columns < HOPCELL_CNN_VIDEO_MIN_COLUMNS || columns > HOPCELL_CNN_VIDEO_MAX_COLUMNS || !rows || rows > HOPCELL_CNN_VIDEO_MAX_ROWS)
        return HOPCELL_OUT_OF_RANGE;
    hopcell_write(bus, HOPCELL_CNN_VIDEO_SIZE, rows << 16 | columns);
    return HOPCELL_OK;
}

hopcell_status hopcell_cnn_video_set_iterations(const hopcell_bus *bus, uint32_t index, uint32_t iterations)
{
    static const uint32_t built[HOPCELL_CNN_VIDEO_TEMPLATES] = HOPCELL_CNN_VIDEO_MAX_ITERATIONS;
    if (index >= HOPCELL_CNN_VIDEO_TEMPLATES || iterations > built[index])
        return HOPCELL_OUT_OF_RANGE;
    hopcell_write(bus, HOPCELL_CNN_VIDEO_ITERATIONS0 + 4 * index, iterations);
    return HOPCELL_OK;
}

void hopcell_cnn_video_start(const hopcell_bus *bus)
{
    hopcell_write(bus, HOPCELL_CNN_VIDEO_ENABLE, 1);
}

hopcell_status hopcell_cnn_video_stop(const hopcell_bus *bus, uint32_t polls)
{
    hopcell_write(bus, HOPCELL_CNN_VIDEO_ENABLE, 0);
    while (polls--) {
        uint32_t left = hopcell_read(bus, HOPCELL_CNN_VIDEO_FRAMES_OUT);
        if (left == hopcell_read(bus, HOPCELL_CNN_VIDEO_FRAMES_IN))
            return HOPCELL_OK;
    }
    return HOPCELL_TIMED_OUT;
}

void hopcell_cnn_video_read_counters(const hopcell_bus *bus, hopcell_cnn_video_counters *counters)
{
    /* In this order, no more frames seem to have left than have begun. */
    counters->frames_out = hopcell_read(bus, HOPCELL_CNN_VIDEO_FRAMES_OUT);
    counters->frames_in = hopcell_read(bus, HOPCELL_CNN_VIDEO_FRAMES_IN);
    counters->short_lines = hopcell_read(bus, HOPCELL_CNN_VIDEO_SHORT_LINES);
    counters->long_lines = hopcell_read(bus, HOPCELL_CNN_VIDEO_LONG_LINES);
    counters->short_frames = hopcell_read(bus, HOPCELL_CNN_VIDEO_SHORT_FRAMES);
    counters->long_frames = hopcell_read(bus, HOPCELL_CNN_VIDEO_LONG_FRAMES);
}
