# Writes the man page OUTPUT from TEMPLATE, with the options that PROGRAM itself lists.
execute_process(COMMAND ${PROGRAM} --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "^[^\n]*\n\n" "" help "${help}")
string(REPLACE "-" "\\-" help "${help}")
configure_file(${TEMPLATE} ${OUTPUT} @ONLY)
