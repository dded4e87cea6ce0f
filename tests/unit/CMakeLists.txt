# Each NAME_test.c is a program of its own. Files under support/ are shared between them.
pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  return()
endif()
file(GLOB UNIT_TESTS CONFIGURE_DEPENDS *_test.c)
file(GLOB UNIT_SUPPORT CONFIGURE_DEPENDS support/*.c)

add_library(unit_support STATIC ${UNIT_SUPPORT})
target_include_directories(unit_support PUBLIC .)
target_link_libraries(unit_support PUBLIC stint_core PkgConfig::CMOCKA)

add_custom_target(unit_tests)
foreach(source ${UNIT_TESTS})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE unit_support)
  add_dependencies(unit_tests ${name})
endforeach()
