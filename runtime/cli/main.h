/* The program, given the language that its scripts are in. */
#pragma once

#include "runtime/suite/script.h"

/* Returns the exit code. */
int gb_main(int argc, char **argv, const gb_script_host *host);
