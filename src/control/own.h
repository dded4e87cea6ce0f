/* own.h: what a tenant may see of itself. */
#pragma once

#include "proxy/own.h"

own_view own_answer;
