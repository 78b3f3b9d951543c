# ONNX's messages alone, from the schema in libonnx-dev, for a system that Debian has no build for.
cmake_minimum_required(VERSION 3.25)
project(onnx_proto LANGUAGES CXX)

find_package(Protobuf REQUIRED)
set(made ${PROJECT_BINARY_DIR}/onnx)
file(COPY /usr/include/onnx/onnx.proto /usr/include/onnx/onnx_pb.h DESTINATION ${made})
# Tierscope keeps a tensor's place in an unknown field, which the lite runtime cannot address.
file(READ ${made}/onnx.proto schema)
string(REPLACE "LITE_RUNTIME" "SPEED" schema "${schema}")
file(WRITE ${made}/onnx.proto "${schema}")
add_custom_command(OUTPUT ${made}/onnx.pb.cc COMMAND protoc --cpp_out=. onnx/onnx.proto)

add_library(onnx_proto STATIC ${made}/onnx.pb.cc)
target_include_directories(onnx_proto PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(onnx_proto PUBLIC protobuf::libprotobuf)
install(TARGETS onnx_proto EXPORT ONNXConfig INCLUDES DESTINATION include)
install(EXPORT ONNXConfig DESTINATION lib/cmake/ONNX)
install(FILES ${made}/onnx.pb.h ${made}/onnx_pb.h DESTINATION include/onnx)
