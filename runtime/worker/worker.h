/* The process that holds a device and runs scripts. It talks with its supervisor over two pipes, in
 * lines of a tag and JSON:
 *
 *   command                                     replies, in the end
 *   begin {the briefing}                        done {device}
 *   load {"path", "name", "again"}              done {"benches": [...]}
 *   run {"bench", "from", "stride", "count"}    for each case: head {...}, outcome 0{...}
 *   list {the same}                             for each case: id "..."
 *   after {"bench", "head"}, record {}..., end  outcome 0{...}
 *   rematch {"bench", "ordinals"}               done [summaries]
 *   choose {"bench", "group", "told", "most"}   done [ordinals]; "winners" begins a new search
 *   find {"bench", "id"}                        done {"ordinal"}
 *   idle                                        done {}, having given back what it can
 *   close                                       done {}
 *
 * With "again": true, an earlier worker has left the script's plans in a file of the briefing's.
 * An outcome is the whole record, after the digit of its status. A command with "old": true is for
 * the script as it was in the revision that the run is held against, which the worker holds beside
 * the new one. That tells of a file only if it read the new one in place of its own, and then adds
 * "old": true.
 *
 * Any command may end in `failed {"status", "message"}`. Meanwhile the worker may say: `enter
 * "phase"` and `leave`, `beat`, `file {"path", "hash"}`, `param "name"`, `building`, `hush`, under
 * a watch `touch {"path", "how", "hash"}`, and `ruined`, after which it answers the present command
 * and no other. After `python` it only waits to be replaced. */
#pragma once

#include "runtime/suite/script.h"

/* Serves until `commands` is closed, which also kills it if it is busy. */
_Noreturn void gb_worker_serve(const gb_script_host *host, struct gb_interpreter *interpreter,
                               int commands, int replies);
