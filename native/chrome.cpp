// The events of a Chrome trace as columns, and lanes for intervals that do not nest.
#include <deque>
#include <unordered_map>
#include <vector>

#include "chrome/cursor.hpp"
#include "common/number.hpp"

using namespace perfloom;

namespace {

constexpr int64_t NO_TIME = std::numeric_limits<int64_t>::min();
constexpr uint64_t LONGEST_TIME = (uint64_t(1) << 62) - 1;
enum ValueType : uint8_t { INTEGER, REAL, LABEL };

// Decimal microseconds. A double would lose the nanoseconds of a time since the epoch.
int64_t nanoseconds(std::string_view text) {
    if (text.empty()) return NO_TIME;
    const bool negative = text[0] == '-';
    text.remove_prefix(negative);
    size_t length = 0, point = text.npos;
    for (; length < text.size(); ++length) {
        if (text[length] == '.' && point == text.npos) {
            point = length;
        } else if (!is_digit(text[length])) {
            break;
        }
    }
    require(length > (point != text.npos), "a time is not a number");
    int16_t exponent = 0;
    if (length < text.size()) {
        const char* end = text.data() + text.size();
        const char* digits = text.data() + length + 1;
        const auto [stop, error] = std::from_chars(digits + (digits < end && *digits == '+'), end, exponent);
        require((text[length] | 0x20) == 'e' && error == std::errc() && stop == end,
                "a time is not a number");
    }
    size_t at = 0;
    auto next_digit = [&] {
        at += at == point;
        return at < length ? text[at++] - '0' : 0;
    };
    uint64_t value = 0;
    int64_t wanted = int64_t(std::min(point, length)) + exponent + 3;
    for (; wanted > 0 && (value || at < length); --wanted) {
        require(value < LONGEST_TIME / 10, "a time is too large to be in microseconds");
        value = 10 * value + next_digit();
    }
    value += wanted == 0 && next_digit() >= 5;
    return negative ? -int64_t(value) : int64_t(value);
}

class Scanner {
  public:
    Scanner(const char* at, const char* end) : cursor_(at, end), done_(at) {}

    const char* position() const { return cursor_.position(); }
    const char* done() const { return done_; }

    // Whether the array was closed.
    bool run() {
        try {
            for (; !cursor_.accept(']'); done_ = cursor_.position()) {
                if (!cursor_.accept(',')) event();
            }
        } catch (const NeedsMoreText&) {
            return false;
        }
        done_ = cursor_.position();
        return true;
    }

    nb::tuple to_python() {
        nb::list strings;
        for (const std::string& text : strings_) strings.append(nb::bytes(text.data(), text.size()));
        return nb::make_tuple(to_tuple(phase_, name_, category_, pid_, tid_, id_, time_, duration_, count_),
                              to_tuple(key_, type_, value_), strings);
    }

  private:
    struct Argument {
        int32_t key;
        ValueType type;
        int64_t value;
    };

    void event() {
        if (cursor_.peek() != '{') {
            const bool quoted = cursor_.peek() == '"';
            require(cursor_.value() == "null" || quoted, "an event was expected");
            return;
        }
        uint8_t phase = 0;
        int32_t name = 0, category = 0, pid = 0, tid = 0, id = 0;
        int64_t time = NO_TIME, duration = NO_TIME;
        arguments_.clear();
        cursor_.object([&](std::string_view key) {
            if (key == "args" && cursor_.peek() == '{') {
                return cursor_.object([&](std::string_view argument_key) { argument(intern(argument_key)); });
            }
            const bool quoted = cursor_.peek() == '"';
            const std::string_view text = cursor_.value();
            if (!quoted && text == "null") return;
            if (key == "ph") phase = text.empty() ? 0 : text[0];
            if (key == "name") name = intern(text);
            if (key == "cat") category = intern(text);
            if (key == "pid") pid = intern(text);
            if (key == "tid") tid = intern(text);
            if (key == "id" || key == "id2") id = intern(text);
            if (key == "ts") time = nanoseconds(text);
            if (key == "dur") duration = nanoseconds(text);
        });
        phase_.push_back(phase);
        name_.push_back(name);
        category_.push_back(category);
        pid_.push_back(pid);
        tid_.push_back(tid);
        id_.push_back(id);
        time_.push_back(time);
        duration_.push_back(duration);
        count_.push_back(as_index(arguments_.size()));
        for (const Argument& each : arguments_) {
            key_.push_back(each.key);
            type_.push_back(each.type);
            value_.push_back(each.value);
        }
    }

    void argument(int32_t key) {
        const bool quoted = cursor_.peek() == '"';
        const std::string_view text = cursor_.value();
        const char* end = text.data() + text.size();
        if (!quoted) {
            int64_t bits;
            const auto [stop, error] = std::from_chars(text.data(), end, bits);
            if (error == std::errc() && stop == end) return arguments_.push_back({key, INTEGER, bits});
            if (double real; parse_double(text.data(), end, real) == end) {
                std::memcpy(&bits, &real, sizeof bits);
                return arguments_.push_back({key, REAL, bits});
            }
        }
        arguments_.push_back({key, LABEL, intern(text)});
    }

    int32_t intern(std::string_view text) {
        if (const auto found = ids_.find(text); found != ids_.end()) return found->second;
        const int32_t id = as_index(strings_.size());
        ids_.emplace(strings_.emplace_back(text), id);
        return id;
    }

    Cursor cursor_;
    const char* done_;
    std::deque<std::string> strings_{""};  // a deque, so that the views of it stay valid
    std::unordered_map<std::string_view, int32_t> ids_{{"", 0}};
    std::vector<Argument> arguments_;
    Column<uint8_t> phase_, type_;
    Column<int32_t> name_, category_, pid_, tid_, id_, count_, key_;
    Column<int64_t> time_, duration_, value_;
};

const char* text_at(const nb::bytes& text, size_t offset) {
    require(offset <= text.size(), "the offset is out of range");
    return text.c_str() + offset;
}

nb::tuple scan_events(nb::bytes text, size_t offset) {
    Scanner scanner(text_at(text, offset), text_at(text, text.size()));
    bool closed = false;
    std::string fault;
    try {
        closed = without_gil([&] { return scanner.run(); });
    } catch (const std::invalid_argument& error) {
        fault = error.what();
    }
    const char* stop = fault.empty() ? scanner.done() : scanner.position();
    return nb::make_tuple(scanner.to_python(), stop - text.c_str(), closed, fault.c_str());
}

int64_t value_end(nb::bytes text, size_t offset) {
    Cursor cursor(text_at(text, offset), text_at(text, text.size()));
    try {
        without_gil([&] { cursor.value(); });
    } catch (const NeedsMoreText&) {
        return -1;
    }
    return cursor.position() - text.c_str();
}

nb::object assign_lanes(In<int64_t> start, In<int64_t> end, In<int64_t> group, In<bool> holds, size_t most) {
    const size_t count = start.size();
    require(end.size() == count && group.size() == count && holds.size() == count,
            "columns differ in length");
    require(most > 0, "there must be a lane");
    Column<int32_t> lane_of(count);
    without_gil([&] {
        std::vector<std::vector<size_t>> lanes(most);
        for (size_t row = 0; row < count; ++row) {
            size_t lane = 0;
            for (; lane + 1 < most; ++lane) {
                std::vector<size_t>& open = lanes[lane];
                while (!open.empty() && end(open.back()) <= start(row)) open.pop_back();
                const size_t outer = open.empty() ? row : open.back();
                if (outer == row || (holds(outer) && group(outer) == group(row) && end(row) <= end(outer))) {
                    open.push_back(row);
                    break;
                }
            }
            lane_of[row] = int32_t(lane);
        }
    });
    return lane_of.to_numpy();
}

}  // namespace

NB_MODULE(chrome, module) {
    module.def("scan_events", scan_events);
    module.def("value_end", value_end);
    module.def("assign_lanes", assign_lanes);
}
