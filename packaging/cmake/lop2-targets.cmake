# lop2's imported targets, and lop2_translate.
cmake_policy(VERSION 3.20...3.25)

if(NOT TARGET lop2::lop2)
  add_library(lop2::lop2 SHARED IMPORTED)
  set_target_properties(lop2::lop2 PROPERTIES
    IMPORTED_LOCATION "${lop2_PREFIX}/lib/${lop2_SONAME}"
    IMPORTED_SONAME "${lop2_SONAME}"
    INTERFACE_INCLUDE_DIRECTORIES "${lop2_PREFIX}/include")
  if(CMAKE_CXX_COMPILER_LOADED)
    set_target_properties(lop2::lop2 PROPERTIES INTERFACE_COMPILE_FEATURES cxx_std_17)
  endif()

  add_executable(lop2::cli IMPORTED)
  set_target_properties(lop2::cli PROPERTIES IMPORTED_LOCATION "${lop2_PREFIX}/bin/lop2")
endif()

# A program must use the MPI that the library was built with.
if(lop2_MPICXX AND NOT TARGET lop2::mpi)
  if(CMAKE_CXX_COMPILER_LOADED)
    set(lop2_language CXX)
    set(MPI_CXX_COMPILER "${lop2_MPICXX}" CACHE FILEPATH "MPI compiler for C++")
  else()
    set(lop2_language C)
    set(MPI_C_COMPILER "${lop2_MPICC}" CACHE FILEPATH "MPI compiler for C")
  endif()
  find_package(MPI QUIET COMPONENTS ${lop2_language})
  if(TARGET MPI::MPI_${lop2_language})
    add_library(lop2::mpi INTERFACE IMPORTED)
    set_target_properties(lop2::mpi PROPERTIES
      INTERFACE_LINK_LIBRARIES "lop2::lop2;MPI::MPI_${lop2_language}"
      INTERFACE_COMPILE_DEFINITIONS USE_MPI)
  endif()
  unset(lop2_language)
endif()

# Fortran has no header to ask for MPI, so an object does.
if(lop2_FC AND CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET lop2::fortran)
  add_library(lop2::fortran STATIC IMPORTED)
  set_target_properties(lop2::fortran PROPERTIES
    IMPORTED_LOCATION "${lop2_PREFIX}/lib/liblop2_fortran.a"
    INTERFACE_INCLUDE_DIRECTORIES "${lop2_PREFIX}/share/lop2/op2/mod"
    INTERFACE_LINK_LIBRARIES lop2::lop2)
  if(lop2_MPICC AND lop2_MPIFC)
    set(MPI_Fortran_COMPILER "${lop2_MPIFC}" CACHE FILEPATH "MPI compiler for Fortran")
    find_package(MPI QUIET COMPONENTS Fortran)
    if(TARGET MPI::MPI_Fortran)
      add_library(lop2::fortran_mpi INTERFACE IMPORTED)
      set_target_properties(lop2::fortran_mpi PROPERTIES
        INTERFACE_SOURCES "${lop2_PREFIX}/lib/lop2_use_mpi.o"
        INTERFACE_LINK_LIBRARIES "lop2::fortran;MPI::MPI_Fortran"
        INTERFACE_COMPILE_DEFINITIONS USE_MPI)
    endif()
  endif()
endif()

# lop2_translate(<target> [BACKEND seq|openmp|cuda|hip] [MPI] [SOURCES <file>...] [FLAGS <flag>...])
#
# Compiles the target's C++ and Fortran sources, or just SOURCES, through `lop2 translate` with FLAGS, and links it with
# lop2. BACKEND is openmp unless given. Call it once the target has its sources, in the folder that made it.
function(lop2_translate target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "MPI" "BACKEND" "SOURCES;FLAGS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "lop2_translate: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT arg_BACKEND)
    set(arg_BACKEND openmp)
  elseif(NOT arg_BACKEND MATCHES "^(seq|openmp|cuda|hip)$")
    message(FATAL_ERROR "lop2_translate: BACKEND is \"${arg_BACKEND}\", but must be seq, openmp, cuda or hip")
  endif()

  set(chosen "")
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    list(APPEND chosen "${source}")
  endforeach()

  get_target_property(sources ${target} SOURCES)
  set(compiled "")
  set(cpp "")
  set(fortran "")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE OUTPUT_VARIABLE path)
    if(path MATCHES "\\.[fF](90|95|03|08)?$" AND (path IN_LIST chosen OR NOT arg_SOURCES))
      list(APPEND fortran "${path}")
    elseif(path IN_LIST chosen OR (NOT arg_SOURCES AND path MATCHES "\\.(cpp|cc|cxx|C)$"))
      list(APPEND cpp "${path}")
    else()
      list(APPEND compiled "${source}")
    endif()
    list(REMOVE_ITEM chosen "${path}")
  endforeach()
  if(chosen)
    message(FATAL_ERROR "lop2_translate: these are not sources of ${target}: ${chosen}")
  endif()
  if(cpp)
    _lop2_translate_cpp(${target} "${cpp}" ${arg_BACKEND} "${arg_FLAGS}" outputs)
    list(APPEND compiled ${outputs})
  endif()
  if(fortran)
    _lop2_link(${target} "${arg_MPI}" lop2::fortran lop2::fortran_mpi)
    _lop2_translate_fortran(${target} "${fortran}" ${arg_BACKEND} "${arg_FLAGS}" outputs)
    list(APPEND compiled ${outputs})
  else()
    _lop2_link(${target} "${arg_MPI}" lop2::lop2 lop2::mpi)
  endif()
  set_property(TARGET ${target} PROPERTY SOURCES "${compiled}")
endfunction()

function(_lop2_link target mpi library mpi_library)
  if(NOT TARGET ${library})
    message(FATAL_ERROR "lop2_translate: ${target} has Fortran, but lop2 was built without it, or the project lacks it")
  elseif(mpi AND NOT TARGET ${mpi_library})
    message(FATAL_ERROR "lop2_translate: ${target} asks for MPI, but lop2 was built without it, or it was not found")
  elseif(mpi)
    set(library ${mpi_library})
  endif()
  # The property, unlike the command, goes with either form of the project's own target_link_libraries.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${library})
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${library})
endfunction()

# Adds the one command that translates all of a target's Fortran, and sets `result` to its outputs.
function(_lop2_translate_fortran target sources backend flags result)
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "lop2_translate: translated loops are C++, so the project needs the language CXX too")
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/lop2/${target}/fortran")
  set(outputs "")
  foreach(source IN LISTS sources)
    cmake_path(GET source FILENAME name)
    cmake_path(GET source STEM LAST_ONLY stem)
    cmake_path(GET source PARENT_PATH parent)
    list(APPEND outputs "${folder}/${name}" "${folder}/${stem}_loops.cpp")
    # The output stands in for the source, so it takes the source's own settings, and the files beside it.
    foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES Fortran_FORMAT Fortran_PREPROCESS)
      get_source_file_property(values "${source}" ${property})
      if(NOT values STREQUAL NOTFOUND)
        set_property(SOURCE "${folder}/${name}" PROPERTY ${property} "${values}")
      endif()
    endforeach()
    _lop2_file_flags("${source}" flags)
    set_property(SOURCE "${folder}/${name}" APPEND PROPERTY INCLUDE_DIRECTORIES "${parent}")
  endforeach()
  _lop2_compiler_flags(${target} Fortran compiler_flags)

  add_custom_command(
    OUTPUT ${outputs}
    COMMAND "${CMAKE_COMMAND}" -E env "FC=${CMAKE_Fortran_COMPILER}" "$<TARGET_FILE:lop2::cli>" translate
      --target ${backend} -o "${folder}" --depfile "${folder}/sources.d" ${flags} ${sources} -- "${compiler_flags}"
    COMMAND "${CMAKE_COMMAND}" -E touch ${outputs}
    DEPENDS ${sources} lop2::cli
    DEPFILE "${folder}/sources.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Translating the Fortran of ${target} for ${backend}"
    COMMAND_EXPAND_LISTS VERBATIM)
  set(${result} "${outputs}" PARENT_SCOPE)
endfunction()

# Adds the one command that translates all of a target's C++, and sets `result` to its outputs. The command leaves alone
# each output that has not changed, so its own output is a stamp.
function(_lop2_translate_cpp target sources backend flags result)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/lop2/${target}/cpp")
  set(stamp "${folder}/translated")
  set(outputs "")
  foreach(source IN LISTS sources)
    list(APPEND outputs "${folder}${source}")
    # The output stands in for the source, so it takes the source's own settings.
    foreach(property COMPILE_DEFINITIONS INCLUDE_DIRECTORIES COMPILE_OPTIONS)
      get_source_file_property(values "${source}" ${property})
      if(values)
        set_property(SOURCE "${folder}${source}" PROPERTY ${property} "${values}")
      endif()
    endforeach()
    _lop2_file_flags("${source}" flags)
  endforeach()
  _lop2_compiler_flags(${target} CXX compiler_flags)

  add_custom_command(
    OUTPUT "${stamp}"
    BYPRODUCTS ${outputs}
    COMMAND lop2::cli translate --target ${backend} -o "${folder}" --keep-folders --stamp "${stamp}"
      --depfile "${stamp}.d" ${flags} ${sources} -- "${compiler_flags}"
    DEPENDS ${sources} lop2::cli
    DEPFILE "${stamp}.d"
    COMMENT "Translating the C++ of ${target} for ${backend}"
    COMMAND_EXPAND_LISTS VERBATIM)
  set(${result} "${stamp}" ${outputs} PARENT_SCOPE)
endfunction()

# Appends the translator's options for a source's own settings to the list that `options` names.
function(_lop2_file_flags source options)
  set(all "${${options}}")
  foreach(property_and_prefix COMPILE_DEFINITIONS=-D INCLUDE_DIRECTORIES=-I COMPILE_OPTIONS=)
    string(REGEX MATCH "(.*)=(.*)" matched ${property_and_prefix})
    get_source_file_property(values "${source}" ${CMAKE_MATCH_1})
    if(values)
      foreach(value IN LISTS values)
        list(APPEND all "--file-flag=${source}=${CMAKE_MATCH_2}${value}")
      endforeach()
    endif()
  endforeach()
  set(${options} "${all}" PARENT_SCOPE)
endfunction()

# Sets `result` to the flags that the target's sources in a language are compiled with, as generator expressions.
function(_lop2_compiler_flags target language result)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_${language}_FLAGS}")
  foreach(config IN LISTS CMAKE_CONFIGURATION_TYPES CMAKE_BUILD_TYPE)
    string(TOUPPER "${config}" upper)
    separate_arguments(of_config UNIX_COMMAND "${CMAKE_${language}_FLAGS_${upper}}")
    list(TRANSFORM of_config REPLACE "," "$<COMMA>")
    list(TRANSFORM of_config REPLACE ".+" "$<$<CONFIG:${config}>:\\0>")
    list(APPEND flags ${of_config})
  endforeach()

  foreach(property COMPILE_DEFINITIONS COMPILE_FEATURES COMPILE_OPTIONS CXX_STANDARD INCLUDE_DIRECTORIES)
    set(${property} "$<TARGET_PROPERTY:${target},${property}>")
  endforeach()
  if(language STREQUAL CXX)
    foreach(year 20 23)
      list(APPEND flags
        "$<$<OR:$<IN_LIST:cxx_std_${year},${COMPILE_FEATURES}>,$<STREQUAL:${CXX_STANDARD},${year}>>:-std=c++${year}>")
    endforeach()
  endif()
  list(APPEND flags
    "${COMPILE_OPTIONS}"
    "$<$<BOOL:${COMPILE_DEFINITIONS}>:-D$<JOIN:${COMPILE_DEFINITIONS},$<SEMICOLON>-D>>"
    "$<$<BOOL:${INCLUDE_DIRECTORIES}>:-I$<JOIN:${INCLUDE_DIRECTORIES},$<SEMICOLON>-I>>")
  set(${result} "${flags}" PARENT_SCOPE)
endfunction()
