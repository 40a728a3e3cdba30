"use strict";

// Draws the program that the element "data" holds, whose schema is that of program.json. Every text goes in as
// a text node, since names come from the model.

const report = JSON.parse(document.getElementById("data").textContent);
const { program, profile } = report;
const nodes = new Map(program.nodes.map((node) => [node.id, node]));
const rows = program.nodes.filter((node) => !node.constant && (node.kernel || ["input", "concat"].includes(node.type)));
const times = new Map((profile?.launches ?? []).map((launch) => [launch.node, launch]));
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const largest = (items, value) => items.reduce((most, item) => Math.max(most, value(item)), 0);
const secondsOf = (node) => times.get(node.id)?.seconds ?? 0;
const totalSeconds = sum(rows, secondsOf);

const palette = ["#4477aa", "#ee7733", "#228833", "#aa3377", "#33aacc", "#ccaa22", "#cc3311", "#8866cc"];
const types = [...new Set(rows.filter((node) => node.kernel).map((node) => node.type))].sort();
const colorOf = (type) => (types.includes(type) ? palette[types.indexOf(type) % palette.length] : "#8892a0");

function fill(element, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
    fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const show = (id, children) => document.getElementById(id).replaceChildren(...children);

function scaled(value, base, units) {
    const index = Math.min(Math.max(Math.floor(Math.log(value) / Math.log(base)), 0), units.length - 1);
    return `${Number((value / base ** index).toPrecision(3))} ${units[index]}`;
}
const asTime = (seconds) => scaled(seconds * 1e6, 1000, ["µs", "ms", "s"]);
const asBytes = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB"]);
const asRate = (rate, unit) => scaled(rate / 1e6, 1000, ["M", "G", "T"].map((prefix) => prefix + unit));
const asShare = (share) => `${(share * 100).toFixed(1)}%`;
const typeOf = (output) => `${output.element}[${output.shape.join(", ")}]`;

const headings = (texts, figures) =>
    html("tr", {}, ...texts.map((text) => html("th", {}, text)), ...figures.map((text) => html("th", { class: "number" }, text)));
const figure = (text) => html("td", { class: "number" }, text);
const bar = (share, type) =>
    html("td", { class: "track" }, html("div", { class: "bar", style: `width: ${share * 100}%; background: ${colorOf(type)}` }));

function drawHeader() {
    document.title = `${report.title} - Clarion`;
    show("title", [report.title]);
    show("device", [program.device + (profile ? "; profiled with chaining off" : "")]);
    const figures = {
        Launches: program.launches.length,
        "Distinct kernels": new Set(program.launches.map((launch) => launch.source)).size,
        Weights: asBytes(program.weight_bytes),
        ...(program.arena && { Arena: asBytes(program.arena.bytes), "Most in use": asBytes(program.arena.live_bytes) }),
        ...(profile && { "Sum of launches": asTime(totalSeconds), "Whole run": asTime(profile.whole_seconds) }),
    };
    show("figures", Object.entries(figures).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));
}

function drawPrimitives() {
    const weightOf = profile ? secondsOf : (node) => (node.kernel ? 1 : 0);
    const groups = types.map((type) => rows.filter((node) => node.type === type && node.kernel));
    groups.sort((left, right) => sum(right, weightOf) - sum(left, weightOf));
    const line = (group) => {
        const share = sum(group, weightOf) / sum(rows, weightOf);
        const kernels = [...new Set(group.map((node) => node.kernel.name))].join(", ");
        const timing = profile ? [figure(asTime(sum(group, secondsOf))), figure(asShare(share))] : [];
        return html("tr", {}, html("td", {}, group[0].type), html("td", {}, kernels), figure(group.length), ...timing, bar(share, group[0].type));
    };
    show("primitives", [headings(["Primitive", "Kernels"], ["Nodes", ...(profile ? ["Time", "Share"] : [])]), ...groups.map(line)]);
}

function drawArena() {
    const { arena, launches } = program;
    if (!arena?.bytes) {
        const reason = arena ? "This program has no intermediate tensors." : "Pin the shapes with --shape to see the arena.";
        return show("arena", [html("p", { class: "quiet" }, reason)]);
    }
    const [width, height, left, top] = [1000, 190, 64, 8];
    const x = (launch) => left + ((width - left) * launch) / launches.length;
    const y = (bytes) => top + height * (1 - bytes / arena.bytes);
    const parts = [];
    for (const share of [0, 0.25, 0.5, 0.75, 1]) {
        const level = y(share * arena.bytes);
        parts.push(svg("line", { x1: left, x2: width, y1: level, y2: level }));
        parts.push(svg("text", { x: left - 6, y: level + 4, "text-anchor": "end" }, asBytes(share * arena.bytes)));
    }
    for (let launch = 0; launch < launches.length; launch += 5 * Math.ceil(launches.length / 60))
        parts.push(svg("text", { x: x(launch), y: y(0) + 15 }, launch || "launch 0"));
    for (const { node, offset, bytes, first, last } of arena.tensors) {
        const place = { x: x(first), width: x(last + 1) - x(first), y: y(offset + bytes), height: Math.max(y(0) - y(bytes), 1) };
        const hint = svg("title", {}, `${nodes.get(node).name}: ${asBytes(bytes)}, launches ${first} to ${last}`);
        parts.push(svg("rect", { ...place, fill: colorOf(nodes.get(node).type), "data-node": node }, hint));
    }
    show("arena", [svg("svg", { viewBox: `0 0 ${width} ${y(0) + 20}` }, ...parts)]);
}

function drawNodes() {
    const slowest = largest(rows, secondsOf);
    const line = (node) => {
        const work = (node.type === "pointwise" && node.fused.length ? node.fused : [node.type, ...node.fused]).join(" + ");
        return html("tr", { "data-node": node.id },
            html("td", { class: "name", title: node.name }, html("bdi", {}, node.name)),
            html("td", { title: work }, work),
            html("td", {}, typeOf(node.outputs[0])),
            html("td", {}, node.kernel?.name ?? ""),
            ...(times.has(node.id) ? [figure(asTime(secondsOf(node))), bar(secondsOf(node) / slowest, node.type)] : []));
    };
    show("nodes", [headings(["Node", "Work", "Output", "Kernel"], profile ? ["Time"] : []), ...rows.map(line)]);
}

/** Gives each node's outgoing edges a lane of their own, as a viewer of commits does for branches. */
function drawEdges() {
    const rowOf = new Map(rows.map((node, row) => [node.id, row]));
    const readersOf = (node) => node.users.flatMap((id) => (rowOf.has(id) ? [rowOf.get(id)] : readersOf(nodes.get(id))));
    const table = document.getElementById("nodes");
    const y = (row) => table.rows[row + 1].offsetTop + table.rows[row + 1].offsetHeight / 2;
    const x = (lane) => 8 + 12 * lane;

    const busyUntil = [];
    const lanes = rows.map((node, row) => {
        const free = busyUntil.findIndex((last) => last <= row);
        const lane = free < 0 ? busyUntil.length : free;
        busyUntil[lane] = Math.max(row, ...readersOf(node));
        return lane;
    });
    const edges = rows.flatMap((node, row) => readersOf(node).map((reader) => {
        const [from, to, end] = [x(lanes[row]), x(lanes[reader]), y(reader)];
        const path = `M${from},${y(row)} V${end - 20} C${from},${end - 6} ${to},${end - 14} ${to},${end}`;
        return svg("path", { d: path, "data-node": node.id, "data-reader": rows[reader].id });
    }));
    const dots = rows.map((node, row) => svg("circle", { cx: x(lanes[row]), cy: y(row), r: 4.5, fill: colorOf(node.type) }));
    show("edges", [svg("svg", { width: x(busyUntil.length), height: table.offsetHeight }, ...edges, ...dots)]);
}

function detailsOf(node) {
    const timing = times.get(node.id);
    const launch = program.launches[node.launch];
    const pairs = (object) => Object.entries(object ?? {}).map(([name, value]) =>
        `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`);
    const rate = (amount, ceiling, unit) =>
        amount > 0 && timing.seconds > 0 && `${asRate(amount / timing.seconds, unit)}, ${asShare(amount / timing.seconds / ceiling)} of the ceiling`;
    return {
        Time: timing && [
            `${asTime(timing.seconds)}, ${asShare(timing.seconds / totalSeconds)} of all launches`,
            rate(timing.operations, profile.operation_ceiling, "FLOP/s"),
            rate(timing.bytes, profile.bandwidth_ceiling, "B/s"),
        ],
        [`Primitive: ${node.type}`]: pairs(node.attributes),
        Expression: [node.expression],
        "Stands for": node.sources,
        Inputs: node.inputs.map(({ node: id, output }) => `${nodes.get(id).name}: ${typeOf(nodes.get(id).outputs[output])}`),
        Outputs: node.outputs.map((output) =>
            `${typeOf(output)}, strides [${output.strides.join(", ")}]` + (output.arena_offset == null ? "" : `, arena offset ${output.arena_offset}`)),
        Kernel: node.kernel && [`${node.kernel.name} ${node.kernel.parameters}`],
        Launch: launch && [`number ${node.launch} on queue ${launch.queue}`, launch.waits.length && `waits for ${launch.waits.join(", ")}`, launch.source],
        "Kernels passed over": pairs(node.kernel?.declined),
    };
}

function select(node) {
    for (const element of document.querySelectorAll("[data-node]"))
        element.classList.toggle("selected", [element.dataset.node, element.dataset.reader].includes(String(node.id)));
    const sections = Object.entries(detailsOf(node)).map(([name, lines]) => [name, (lines ?? []).filter(Boolean)]);
    show("details", [
        html("h2", {}, node.name),
        ...sections.filter(([, lines]) => lines.length)
            .flatMap(([name, lines]) => [html("h3", {}, name), ...lines.map((line) => html("p", { class: "quiet" }, line))]),
    ]);
}

document.addEventListener("click", (event) => {
    const target = event.target.closest("[data-node]");
    if (target) select(nodes.get(Number(target.dataset.node)));
});
document.getElementById("search").addEventListener("input", (event) => {
    for (const row of document.querySelectorAll("#nodes [data-node]")) {
        const text = row.textContent + nodes.get(Number(row.dataset.node)).sources.join();
        row.classList.toggle("dimmed", !text.toLowerCase().includes(event.target.value.toLowerCase()));
    }
});

drawHeader();
drawPrimitives();
drawArena();
drawNodes();
drawEdges();
const launched = rows.filter((node) => node.kernel);
if (launched.length) select(launched.reduce((slowest, node) => (secondsOf(node) > secondsOf(slowest) ? node : slowest)));
