// Debug information of DWARF 2 to 5: lines, functions and inlined calls.
#include "dwarf/lines.hpp"
#include "dwarf/scopes.hpp"

using namespace perfloom;
using namespace perfloom::dwarf;

namespace {

nb::tuple lines(In<uint8_t> section) {
    Lines rows;
    without_gil([&] {
        for (Cursor rest(section); !rest.done();) {
            uint64_t offset_size;
            const Cursor unit = rest.unit(offset_size);
            run_line_program(unit, offset_size, rows);
        }
    });
    return to_tuple(rows.address, rows.line, rows.column);
}

nb::tuple scopes(In<uint8_t> info, In<uint8_t> abbrev, In<uint8_t> ranges, In<uint8_t> rnglists,
                 In<uint8_t> addr, In<uint8_t> str_offsets) {
    const Sections sections{info, abbrev, ranges, rnglists, addr, str_offsets};
    Shared shared(sections);
    Scopes found;
    without_gil([&] {
        for (Cursor rest(info); !rest.done();) {
            uint64_t start = rest.at, offset_size;
            const Cursor unit = rest.unit(offset_size);
            UnitReader(sections, shared, found, unit, start, offset_size).read();
        }
    });
    return nb::make_tuple(
        to_tuple(found.offset, found.origin, found.name, found.parent, found.call_line, found.call_column),
        to_tuple(found.range_scope, found.range_start, found.range_end));
}

}  // namespace

NB_MODULE(dwarf, module) {
    module.def("lines", lines);
    module.def("scopes", scopes);
}
