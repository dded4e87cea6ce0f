/* decoding.h: makes an answer legible to the filters that must read it. */
#pragma once

#include "proxy/passage.h"

/* Asks the upstream not to compress, and undoes it if the upstream does all the same. */
void decoding_add(struct passage *passage);
