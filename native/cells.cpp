// Sparse (node, location, value) tables: putting them in order, and moving values along a tree.
#include <functional>
#include <numeric>
#include <vector>

#include "common/arrays.hpp"

using namespace perfloom;

namespace {

struct Cells {
    Column<int32_t> node, location;
    Column<double> value;

    explicit Cells(size_t expected) {
        node.reserve(expected);
        location.reserve(expected);
        value.reserve(expected);
    }

    void reverse() {
        std::reverse(node.data(), node.data() + node.size());
        std::reverse(location.data(), location.data() + location.size());
        std::reverse(value.data(), value.data() + value.size());
    }

    void add(int32_t at_node, int32_t at_location, double amount) {
        node.push_back(at_node);
        location.push_back(at_location);
        value.push_back(amount);
    }
};

struct Rows {
    const int32_t* node;
    const int32_t* location;
    const double* value;
    size_t size, nodes, locations;
};

Rows checked(const In<int32_t>& node, const In<int32_t>& location, const In<double>& value, size_t nodes,
             size_t locations) {
    require(node.size() == location.size() && node.size() == value.size(), "columns differ in length");
    require_below(node, nodes);
    require_below(location, locations);
    return {node.data(), location.data(), value.data(), size_t(as_index(node.size())), nodes, locations};
}

// A stable counting sort of the rows row_at(0), row_at(1), ... by their key.
template <class RowAt>
std::vector<int32_t> order_by(const int32_t* key, size_t key_count, size_t size, RowAt row_at) {
    std::vector<int32_t> next(key_count + 1), order(size);
    for (size_t row = 0; row < size; ++row) ++next[key[row] + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    for (size_t at = 0; at < size; ++at) order[next[key[row_at(at)]]++] = row_at(at);
    return order;
}

std::vector<int32_t> order_by_location(const Rows& rows) {
    return order_by(rows.location, rows.locations, rows.size, [](size_t at) { return int32_t(at); });
}

bool locations_ascend_within_nodes(const Rows& rows) {
    std::vector<int32_t> last(rows.nodes);
    for (size_t row = 0; row < rows.size; ++row) {
        if (std::exchange(last[rows.node[row]], rows.location[row]) > rows.location[row]) return false;
    }
    return true;
}

Cells summed(const Rows& rows) {
    // Files nearly always list ranks in order, which saves one of the two sorts.
    std::vector<int32_t> order;
    if (!locations_ascend_within_nodes(rows)) order = order_by_location(rows);
    order = order_by(rows.node, rows.nodes, rows.size,
                     [&](size_t at) { return order.empty() ? int32_t(at) : order[at]; });
    Cells cells(rows.size);
    for (const int32_t row : order) {
        const size_t last = cells.node.size() - 1;
        if (cells.node.size() && cells.node[last] == rows.node[row] &&
            cells.location[last] == rows.location[row]) {
            cells.value[last] += rows.value[row];
        } else {
            cells.add(rows.node[row], rows.location[row], rows.value[row]);
        }
    }
    return cells;
}

// The locations at which one node has a value of its own or from its children.
class Tally {
  public:
    struct Sums {
        double own, below;
    };

    explicit Tally(size_t locations) : sums_(locations), listed_(locations) {}

    Sums& at(int32_t location) {
        if (!std::exchange(listed_[location], true)) order_.push_back(location);
        return sums_[location];
    }

    // Visits the locations from the last to the first, and forgets them.
    template <class Visit>
    void drain(Visit visit) {
        if (!std::is_sorted(order_.begin(), order_.end(), std::greater())) sort();
        for (const int32_t location : order_) {
            visit(location, std::exchange(sums_[location], {}));
            listed_[location] = false;
        }
        order_.clear();
    }

  private:
    void sort() {
        if (order_.size() * 16 < listed_.size())
            return std::sort(order_.begin(), order_.end(), std::greater());
        order_.clear();
        for (size_t location = listed_.size(); location-- > 0;) {
            if (listed_[location]) order_.push_back(int32_t(location));
        }
    }

    std::vector<Sums> sums_;
    std::vector<uint8_t> listed_;
    std::vector<int32_t> order_;
};

// Visits a tree in pre-order backwards, so that what a node's children hand up lies on top of a stack.
// `settle` gets a node's own value and its children's sum, and returns the value to keep and the value to
// hand up.
template <class Settle>
Cells bottom_up(const In<int32_t>& parent, const Rows& rows, size_t most_cells, Settle settle) {
    struct Handed {
        int32_t to, location;
        double value;
    };
    std::vector<Handed> stack;
    Tally tally(rows.locations);
    Cells cells(rows.size);
    size_t row = rows.size;
    for (int32_t node = as_index(rows.nodes) - 1; node >= 0; --node) {
        for (; row > 0 && rows.node[row - 1] == node; --row) {
            tally.at(rows.location[row - 1]).own += rows.value[row - 1];
        }
        size_t first = stack.size();
        while (first > 0 && stack[first - 1].to == node) --first;
        for (size_t at = first; at < stack.size(); ++at)
            tally.at(stack[at].location).below += stack[at].value;
        stack.resize(first);
        tally.drain([&](int32_t location, Tally::Sums sums) {
            const auto [kept, handed_up] = settle(sums.own, sums.below);
            cells.add(node, location, kept);
            if (parent(node) >= 0) stack.push_back({parent(node), location, handed_up});
        });
        require(cells.node.size() <= most_cells, "too many callers lack the values of their callees");
    }
    require(row == 0, "the cells are not in order");
    require(stack.empty(), "the tree is not in pre-order");
    cells.reverse();
    return cells;
}

nb::tuple sum_duplicates(In<int32_t> node, In<int32_t> location, In<double> value, size_t nodes,
                         size_t locations) {
    Cells cells = without_gil([&] { return summed(checked(node, location, value, nodes, locations)); });
    return to_tuple(cells.node, cells.location, cells.value);
}

template <std::pair<double, double> (*settle)(double, double)>
nb::tuple convert(In<int32_t> parent, In<int32_t> node, In<int32_t> location, In<double> value,
                  size_t locations, size_t most_cells) {
    Cells cells = without_gil([&] {
        const Rows rows = checked(node, location, value, parent.size(), locations);
        return bottom_up(parent, rows, most_cells,
                         [](double own, double below) { return settle(own, below); });
    });
    return to_tuple(cells.node, cells.location, cells.value);
}

std::pair<double, double> add_children(double own, double below) { return {own + below, own + below}; }

std::pair<double, double> subtract_children(double own, double below) {
    constexpr double ROUNDING = 1e-13;  // of the sum of the children
    return {own - below > ROUNDING * own ? own - below : 0.0, std::max(own, below)};
}

bool in_order(In<int32_t> node, In<int32_t> location) {
    require(node.size() == location.size(), "columns differ in length");
    return without_gil([&] {
        for (size_t row = 1; row < node.size(); ++row) {
            if (std::pair(node(row - 1), location(row - 1)) >= std::pair(node(row), location(row)))
                return false;
        }
        return true;
    });
}

}  // namespace

NB_MODULE(cells, module) {
    module.def("in_order", in_order);
    module.def("sum_duplicates", sum_duplicates);
    module.def("to_inclusive", convert<add_children>);
    module.def("to_exclusive", convert<subtract_children>);
}
