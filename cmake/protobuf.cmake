# The C code for the messages of Envoy's rate limit service.
find_program(PROTOC protoc REQUIRED)
set(PROTOBUF_OUTPUT ${PROJECT_BINARY_DIR}/protobuf)
file(MAKE_DIRECTORY ${PROTOBUF_OUTPUT})
add_custom_command(
  OUTPUT ${PROTOBUF_OUTPUT}/envoy_messages.pb-c.c ${PROTOBUF_OUTPUT}/envoy_messages.pb-c.h
  COMMAND ${PROTOC} --c_out=${PROTOBUF_OUTPUT} --proto_path=${PROJECT_SOURCE_DIR}/src/decide
    envoy_messages.proto
  DEPENDS src/decide/envoy_messages.proto
  VERBATIM)
add_library(envoy_messages OBJECT ${PROTOBUF_OUTPUT}/envoy_messages.pb-c.c)
target_include_directories(envoy_messages SYSTEM PUBLIC ${PROTOBUF_OUTPUT})
target_link_libraries(envoy_messages PRIVATE PkgConfig::LIBRARIES)
target_link_libraries(stint_core PRIVATE envoy_messages)
