#include "runtime/network.hpp"

#include "core/utility.hpp"
#include "inspect/trace.hpp"

namespace clarion {

Network::Network(const Program& program) : Network(std::make_unique<Impl>(program.impl())) {}
Network::Network(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {
    if (const int level = trace_level_from_environment(); level > 0)
        set_trace(*this, TraceOptions{.level = level});
}

Network::Network(Network&& other) noexcept = default;
Network& Network::operator=(Network&& other) noexcept = default;
Network::~Network() = default;

void Network::set_input(const std::string& name, const Memory& memory) { impl_->set_input(name, memory); }
void Network::set_output(const std::string& name, const Memory& memory) { impl_->set_output(name, memory); }

void Network::set_input(const std::string& name, const std::vector<Image>& images,
                        const ColorConversion& conversion) {
    impl_->set_input(name, images, conversion);
}

void Network::set_output(const std::string& name, const std::vector<Image>& images,
                         const ColorConversion& conversion) {
    impl_->set_output(name, images, conversion);
}

void Network::write_input(const std::string& name, const TensorType& type, std::span<const std::byte> bytes) {
    impl_->write_input(name, type, bytes);
}

void Network::read_output(const std::string& name, std::span<std::byte> bytes) const {
    impl_->read_output(name, bytes);
}

Event Network::execute(const std::vector<Event>& dependencies) {
    const auto events = map(dependencies, [](const Event& each) { return each.impl().event; });
    return Event(std::make_shared<Event::Impl>(Event::Impl{impl_->execute(events), impl_->watched_run()}));
}

void Network::run(const Progress& progress) {
    impl_->execute({}, progress).wait();
    impl_->watched_run().check();
    if (progress) progress(1);
}

void Network::cancel() { impl_->cancel(); }

Memory Network::output(const std::string& name) const { return impl_->output(name); }
Memory Network::state(const std::string& name) const { return impl_->state(name); }
void Network::reset_states() { impl_->reset_states(); }
ArenaUsage Network::arena() const { return impl_->arena_usage(); }

}  // namespace clarion
