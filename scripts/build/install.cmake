# The install and its packages. The program finds its scripts from its own place, so the tree can move.
set(shared ${CMAKE_INSTALL_DATADIR})
set_target_properties(libgbrun PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1)
install(TARGETS gbrun libgbrun EXPORT gbrun-targets)
install(FILES runtime/library/gbrun.h TYPE INCLUDE)
set(pkg_config ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH include_from_pkg_config ${pkg_config} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/gbrun.pc.in gbrun.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gbrun.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(EXPORT gbrun-targets NAMESPACE gbrun:: DESTINATION ${shared}/cmake/gbrun)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/gbrun-config.cmake DESTINATION ${shared}/cmake/gbrun)
install(DIRECTORY scripts bindings/lua/types DESTINATION ${shared}/gbrun
  PATTERN run EXCLUDE PATTERN build EXCLUDE)
install(FILES docs/gbrun.bash DESTINATION ${shared}/bash-completion/completions RENAME gbrun)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC PATTERN gbrun.* EXCLUDE)

add_custom_command(TARGET gbrun POST_BUILD VERBATIM
  COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:gbrun> -DPROJECT_VERSION=${PROJECT_VERSION}
    -DTEMPLATE=${PROJECT_SOURCE_DIR}/docs/gbrun.1.in -DOUTPUT=${PROJECT_BINARY_DIR}/gbrun.1
    -P ${CMAKE_CURRENT_LIST_DIR}/man_page.cmake)
install(FILES ${PROJECT_BINARY_DIR}/gbrun.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The gbrun project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
