/* The process that holds a device and runs scripts, at the requests in protocol.h. */
#pragma once

#include "runtime/worker/protocol.h"

/* Serves until `requests` is closed, which also kills it if it is busy. */
_Noreturn void gb_worker_serve(const gb_script_host *host, struct gb_interpreter *interpreter,
                               int requests, int replies);

/* Makes the context follow the settings, which it borrows. */
void gb_context_apply(gb_context *context, const gb_settings *settings);
