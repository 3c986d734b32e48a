#include "bindings/state.h"

#include "runtime/host/host.h"

int main(int argc, char **argv) { return gb_main(argc, argv, &gb_lua_host); }
