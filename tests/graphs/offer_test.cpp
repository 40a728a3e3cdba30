// Small graphs, for which the cost model would pick only one of a kernel's many shapes.

#include "graph.hpp"

namespace clarion::testing {
namespace {

GRAPH_TEST(Offers, EveryPortableTile) {
    graph.kernels = {"contraction_tiled"};
    graph.tries_every_offer = true;
    // In f16, the first reads single elements, and the second vectors.
    const Value image = graph.convolve(graph.input({1, 3, 13, 11}), {40, 3, 1, 1});
    graph.check("convolved", graph.convolve(image, {37, 40, 3, 3}, {square_window(1)}));
}

GRAPH_TEST(Offers, EveryNumberOfLanesForRows) {
    graph.kernels = {"rows_shared"};
    graph.tries_every_offer = true;
    graph.check("normalized", graph.add(Normalize{{1}}, {graph.input({7, 1331}, {-4, 4})}));
    graph.check("softmax", graph.add(Softmax{1}, {graph.input({3, 4800}, {-4, 4})}));
}

GRAPH_TEST(Offers, EveryNumberOfLanesForReductions) {
    graph.kernels = {"reduce_shared"};
    graph.tries_every_offer = true;
    const Value data = graph.input({301, 208});
    graph.check("across", graph.add(Reduce{Reduction::sum, {0}}, {data}));
    graph.check("along", graph.add(Reduce{Reduction::min, {1}}, {data}));
}

}  // namespace
}  // namespace clarion::testing
