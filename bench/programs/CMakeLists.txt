# Each NAME.c is a program of its own.
file(GLOB BENCH_PROGRAMS CONFIGURE_DEPENDS *.c)

add_custom_target(bench_programs)
foreach(source ${BENCH_PROGRAMS})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE stint_core)
  add_dependencies(bench_programs ${name})
endforeach()
