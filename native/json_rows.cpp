// A JSON array of equally long arrays of numbers, as columns.
#include <cstring>
#include <string>
#include <vector>

#include "common/arrays.hpp"
#include "common/number.hpp"

using namespace perfloom;

namespace {

constexpr double MISSING = std::numeric_limits<double>::quiet_NaN();

class Scanner {
  public:
    Scanner(const char* at, const char* end) : at_(at), end_(end) {}

    const char* position() const { return at_; }

    // Calls `element` for each element of the array that comes next.
    template <class Element>
    void array(Element element) {
        require(accept('['), "an array was expected");
        if (accept(']')) return;
        do element();
        while (accept(','));
        require(accept(']'), "a comma or a closing bracket was expected");
    }

    double cell() {
        if (accept('"')) return skip_string();
        if (!is_digit(*at_) && (word("null") || word("true") || word("false") || word("NaN"))) return MISSING;
        double value;
        const char* stop = parse_double(at_, end_, value);
        require(stop || end_ - at_ > 8, CUT);
        require(stop, "a number was expected");
        at_ = stop;
        return value;
    }

  private:
    static constexpr const char* CUT = "the file is cut short";

    bool accept(char wanted) {
        while (at_ < end_ && (*at_ == ' ' || *at_ == '\n' || *at_ == '\r' || *at_ == '\t')) ++at_;
        require(at_ < end_, CUT);
        if (*at_ != wanted) return false;
        ++at_;
        return true;
    }

    bool word(const char* text) {
        const size_t length = std::strlen(text);
        if (size_t(end_ - at_) < length || std::memcmp(at_, text, length)) return false;
        at_ += length;
        return true;
    }

    double skip_string() {
        while (at_ < end_ && *at_ != '"') at_ += *at_ == '\\' && at_ + 1 < end_ ? 2 : 1;
        require(accept('"'), CUT);
        return MISSING;
    }

    const char* at_;
    const char* end_;
};

nb::tuple parse(In<uint8_t> text, size_t offset, size_t most_columns) {
    require(offset <= text.size(), "the offset is out of range");
    const char* begin = reinterpret_cast<const char*>(text.data());
    Scanner scanner(begin + offset, begin + text.size());
    std::vector<Column<double>> columns;
    without_gil([&] {
        size_t rows = 0;
        try {
            scanner.array([&] {
                size_t column = 0;
                scanner.array([&] {
                    require(column < most_columns, "it has more columns than the limit");
                    if (rows == 0) columns.emplace_back();
                    require(column < columns.size(), "it is longer than the first row");
                    columns[column++].push_back(scanner.cell());
                });
                require(column == columns.size(), "it is shorter than the first row");
                ++rows;
            });
        } catch (const std::invalid_argument& error) {
            throw std::invalid_argument("row " + std::to_string(rows + 1) + ": " + error.what());
        }
    });
    nb::list arrays;
    for (Column<double>& column : columns) arrays.append(column.to_numpy());
    return nb::make_tuple(arrays, scanner.position() - begin);
}

}  // namespace

NB_MODULE(json_rows, module) { module.def("parse", parse); }
