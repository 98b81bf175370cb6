# The CLI needs no Python, and the job's Python may lack our package, so these travel inside it.
file(GLOB site_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/site/*.py)
firstfault_embed(supervise_site_files ${site_files})
