/* Private to the follower: arithmetic in 16 bits that doesn't wrap. */
#ifndef PLW_NUMBERS_H
#define PLW_NUMBERS_H

#include <stdint.h>

static inline uint16_t least(uint16_t a, uint16_t b) { return a < b ? a : b; }
static inline uint16_t most(uint16_t a, uint16_t b) { return a > b ? a : b; }
static inline uint16_t less(uint16_t a, uint16_t b) { return a > b ? (uint16_t)(a - b) : 0; }

static inline uint16_t capped(uint32_t value) {
    return value > UINT16_MAX ? UINT16_MAX : (uint16_t)value;
}

uint16_t plw_scaled(uint16_t value, uint16_t times, uint16_t over);

#endif
