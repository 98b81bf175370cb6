# The first rule that matches a line wins, and files are tried in this order: from what is sure of
# its line to what catches the rest.
set(rule_topics structure echoes harmless kernel scheduler nccl cuda libraries distributed
                tensorflow frameworks numerics checkpoint host symptoms vague guesses python)
list(TRANSFORM rule_topics REPLACE ".+" "${PROJECT_SOURCE_DIR}/rules/\\0.yaml" OUTPUT_VARIABLE listed)
file(GLOB present CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/rules/*.yaml)
set(rule_files "")
foreach(path IN LISTS listed)
  if(path IN_LIST present)
    list(APPEND rule_files ${path})
  endif()
endforeach()
list(REMOVE_ITEM present ${listed})
if(present)
  message(FATAL_ERROR "Give these rule files a place in ${CMAKE_CURRENT_LIST_FILE}: ${present}")
endif()
firstfault_embed(log_rule_files ${rule_files})
