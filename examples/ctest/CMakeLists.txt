# Runs a Retro68 program's unit tests in a guest. Configure with Retro68's toolchain file, then run ctest.
cmake_minimum_required(VERSION 3.12)
project(Sums C)
enable_testing()

add_application(SumsTest SumsTest.c)

find_program(MACRIG macrig REQUIRED)
# The exit status of `macrig run` is the verdict. A PASS_REGULAR_EXPRESSION would make CTest ignore it.
add_test(NAME sums
    COMMAND ${MACRIG} run --root ${CMAKE_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/SumsTest.bin)
