clarion_part(inspect PUBLIC clarion_api clarion_formats clarion_measure PRIVATE thirdparty_json)

# The report's three files become one string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page.css report/page.html report/page.js)
file(READ report/page.css report_style)
file(READ report/page.js report_script)
file(READ report/page.html report_page)
string(CONFIGURE "${report_page}" report_page @ONLY)
file(CONFIGURE OUTPUT generated/report_page.hpp @ONLY CONTENT [[
#pragma once
#include <string_view>
namespace clarion {
constexpr std::string_view report_page = R"page(@report_page@)page";
}
]])
target_include_directories(clarion_inspect SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
