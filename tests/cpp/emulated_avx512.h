#pragma once

#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/mov_mask.h>
#include <simde/x86/avx512/mul.h>
