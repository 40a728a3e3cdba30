#pragma once

#include "kernel_selector/plan.hpp"

namespace clarion {

struct KernelOffer {
    std::string_view kernel;
    Offer offer;

    /// The kernel's name and, after a space, its parameters. Forcing this label selects this offer.
    std::string label() const;
};

/// True if the name is the kernel's, or the offer's label.
bool names_offer(std::string_view name, std::string_view kernel, std::string_view parameters);

struct Selection {
    /// Never empty; the first is the one to take. The offers refer to the problem.
    std::vector<KernelOffer> offers;
    /// Why each other candidate for the primitive was passed over.
    std::map<std::string, std::string> declined;
};

/// Ranks all offers by their cost. The first entry of `forced` that is a kernel with an offer, or the label
/// of one, goes before all others.
Selection select_kernel(const Problem& problem, const std::vector<std::string>& forced);

std::vector<std::string> candidate_names();

}  // namespace clarion
