# Links the static archives of the libraries that Wick uses, and puts their licences in the wheel.
list(JOIN debian_packages " " package_names)
string(CONCAT advice "On Debian or Ubuntu: apt install ${package_names}\nElsewhere, use the system's shared "
                     "libraries: pip install --config-settings cmake.define.WICK_SELF_CONTAINED=OFF ...")

set(archives)
set(names ${wick_plumbing_LIBRARIES})
list(REMOVE_ITEM names m)
foreach(name IN LISTS names)
  find_library(archive_${name} lib${name}.a HINTS ${wick_plumbing_LIBRARY_DIRS})
  if(NOT archive_${name})
    message(FATAL_ERROR "A wheel that needs only libc is linked with lib${name}.a, which is missing. ${advice}")
  endif()
  list(APPEND archives "${archive_${name}}")
endforeach()
set_target_properties(wick PkgConfig::wick_plumbing PROPERTIES INTERFACE_LINK_LIBRARIES
                                                               "${archives};${system_libraries}")

set(licences "${SKBUILD_METADATA_DIR}/licenses")
foreach(package IN LISTS debian_packages)
  file(REAL_PATH "/usr/share/doc/${package}/copyright" notice)
  if(NOT EXISTS "${notice}")
    message(FATAL_ERROR "A wheel that holds ${package} must hold its licence, ${notice}, which is missing. ${advice}")
  endif()
  install(FILES "${notice}" DESTINATION "${licences}/${package}" COMPONENT python)
endforeach()
execute_process(COMMAND dpkg-query --show "--showformat=  \${source:Package} \${source:Version}\n" ${debian_packages}
                OUTPUT_VARIABLE versions COMMAND_ERROR_IS_FATAL ANY)
configure_file(NOTICE.in NOTICE @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/NOTICE" /usr/share/common-licenses/LGPL-2.1 DESTINATION "${licences}"
        COMPONENT python)
