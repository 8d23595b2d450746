#ifndef HOPCELL_BUS
#define HOPCELL_BUS

/* How a driver reaches its core: 32-bit words at byte offsets from the core's base address.
   Fill one in yourself for a bridge or a simulator, or take hopcell_mapped_bus(). */
typedef struct hopcell_bus {
    uint32_t (*read)(void *context, uint32_t offset);
    void (*write)(void *context, uint32_t offset, uint32_t word);
    void *context;
} hopcell_bus;

typedef enum hopcell_status {
    HOPCELL_OK = 0,
    HOPCELL_WRONG_CORE = -1,   /* The core on the bus was built from other parameters. */
    HOPCELL_OUT_OF_RANGE = -2, /* An argument was refused, and nothing was written. */
    HOPCELL_TIMED_OUT = -3,    /* The core did not finish within the polls allowed. */
    HOPCELL_FAULT = -4         /* The core reports that its results cannot be trusted. */
} hopcell_status;

static inline uint32_t hopcell_mapped_read(void *base, uint32_t offset)
{
    return ((volatile uint32_t *)base)[offset / 4];
}

static inline void hopcell_mapped_write(void *base, uint32_t offset, uint32_t word)
{
    ((volatile uint32_t *)base)[offset / 4] = word;
}

/* The bus of a core whose registers are mapped, uncached, at `base`. */
static inline hopcell_bus hopcell_mapped_bus(void *base)
{
    hopcell_bus bus = {hopcell_mapped_read, hopcell_mapped_write, base};
    return bus;
}

static inline uint32_t hopcell_read(const hopcell_bus *bus, uint32_t offset)
{
    return bus->read(bus->context, offset);
}

static inline void hopcell_write(const hopcell_bus *bus, uint32_t offset, uint32_t word)
{
    bus->write(bus->context, offset, word);
}

#endif
