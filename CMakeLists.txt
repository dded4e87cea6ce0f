cmake_minimum_required(VERSION 3.25)
project(stint VERSION 0.2.0 LANGUAGES C CXX)

set(CMAKE_C_STANDARD 17)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2 -g -D_FORTIFY_SOURCE=2")
set(CMAKE_C_FLAGS_DEBUG "-O1 -g -fno-omit-frame-pointer")
set(CMAKE_CXX_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")
set(CMAKE_CXX_FLAGS_DEBUG "${CMAKE_C_FLAGS_DEBUG}")

set(STINT_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")
if(STINT_SANITIZE)
  add_compile_options(-fsanitize=${STINT_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${STINT_SANITIZE})
endif()
if(STINT_SANITIZE MATCHES fuzzer)
  # Clang's check of pointers objects to adding zero to the NULL of an empty slice.
  add_compile_options(-fno-sanitize=pointer-overflow)
endif()

option(STINT_COVERAGE "Count the lines that run, for gcov")

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
  cjose
  glib-2.0
  hiredis
  jansson
  libbrotlidec
  libcares
  libcurl
  liburing
  libnghttp2
  libprotobuf-c
  libpq
  libsystemd
  libuv
  libxxhash
  libzstd
  openssl
  simdjson
  sqlite3
  yaml-0.1
  zlib)
include(cmake/llhttp.cmake)

set(STINT_WARNINGS -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Werror
  $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes -Wmissing-prototypes>)

file(GLOB_RECURSE STINT_SOURCES CONFIGURE_DEPENDS src/*.c src/*.cpp)
list(FILTER STINT_SOURCES EXCLUDE REGEX "src/cli/main\\.c$")
add_library(stint_core STATIC ${STINT_SOURCES})
target_include_directories(stint_core PUBLIC src)
target_compile_definitions(stint_core PUBLIC _GNU_SOURCE STINT_VERSION="${PROJECT_VERSION}")
target_compile_options(stint_core PUBLIC ${STINT_WARNINGS} -fstack-protector-strong)
target_link_libraries(stint_core PUBLIC PkgConfig::LIBRARIES llhttp csv Threads::Threads m)
if(STINT_COVERAGE)
  # Atomic counters, the default with threads, would make the workers queue for every line.
  target_compile_options(stint_core PUBLIC --coverage -fprofile-update=single -fno-inline)
  target_link_options(stint_core PUBLIC --coverage)
endif()

add_executable(stint src/cli/main.c)
target_link_libraries(stint PRIVATE stint_core)
if(STINT_SANITIZE MATCHES fuzzer)
  # Linked statically, ASan deadlocks with libfaketime as it starts.
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-runtime-dir
    OUTPUT_VARIABLE SANITIZER_RUNTIME OUTPUT_STRIP_TRAILING_WHITESPACE)
  target_link_options(stint PRIVATE -shared-libasan LINKER:-rpath,${SANITIZER_RUNTIME})
endif()

# Inlining across files saves a tenth of a decision's CPU. The objects also hold ordinary code, so
# that the other programs link quickly.
option(STINT_OPTIMISE_ACROSS_FILES "Turn this off to link in a second while you work" ON)
if(STINT_OPTIMISE_ACROSS_FILES AND CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  target_compile_options(stint_core PRIVATE -flto -ffat-lto-objects -fno-plt
    --param=max-inline-insns-auto=80 --param=inline-unit-growth=150 --param=early-inlining-insns=14)
  target_link_options(stint PRIVATE -flto=auto)
  # By default GCC clears structures with `rep stos`, which is slow to start, and copies two fresh
  # words as one vector, which stalls. Together they cost a twentieth of a decision.
  target_compile_options(stint_core PRIVATE -fno-tree-slp-vectorize)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_compile_options(stint_core PRIVATE -mstringop-strategy=libcall)
  endif()
  add_link_options(-fno-lto)
  # The optimiser cannot see symbols that are defined in assembly.
  set_source_files_properties(src/llm/tokenizer_tables.c PROPERTIES COMPILE_OPTIONS -fno-lto)
endif()

add_subdirectory(tests/unit EXCLUDE_FROM_ALL)
add_subdirectory(tests/fuzz EXCLUDE_FROM_ALL)
add_subdirectory(tests/e2e/preload EXCLUDE_FROM_ALL)
add_subdirectory(bench/programs EXCLUDE_FROM_ALL)
include(cmake/lease_script.cmake)
include(cmake/llm_data.cmake)
include(cmake/openapi.cmake)
include(cmake/protobuf.cmake)
include(cmake/web.cmake)
include(cmake/install.cmake)
