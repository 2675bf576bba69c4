#include "plw_numbers.h"

uint16_t plw_scaled(uint16_t value, uint16_t times, uint16_t over) {
    uint32_t product = (uint32_t)value * times;
    /* An 8-bit processor divides three times faster in 16 bits. */
    if (product <= UINT16_MAX) return (uint16_t)((uint16_t)product / over);
    return capped(product / over);
}
