// `before.cpp`, changed as `stackable report` advises.

#include <fstream>
#include <iostream>
#include <map>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

struct Route {
    long requests = 0, errors = 0, milliseconds = 0;
};

struct Summary {
    std::map<std::string, Route, std::less<>> routes;
    long tracked = 0;
    std::vector<std::string> slow;
};

// Removes and returns what precedes the first separator.
static std::string_view take(std::string_view &text, char separator) {
    std::string_view part = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    return part;
}

static std::pmr::vector<std::string_view> split(std::string_view text, char separator,
                                                std::pmr::memory_resource &memory) {
    std::pmr::vector<std::string_view> parts(&memory);
    while (!text.empty())
        parts.push_back(take(text, separator));
    return parts;
}

static bool is_tracked(std::string_view query) {
    std::byte buffer[320];
    std::pmr::monotonic_buffer_resource memory(buffer, sizeof buffer);
    std::pmr::map<std::string_view, std::string_view> parameters(&memory);
    while (!query.empty()) {
        std::string_view pair = take(query, '&'), key = take(pair, '=');
        parameters[key] = pair;
    }
    return parameters.count("utm_source") && parameters.count("page");
}

// `/users/17/orders` is `/users/:id/orders`.
static void append_route(std::pmr::string &key, std::string_view path) {
    std::byte buffer[1024];
    std::pmr::monotonic_buffer_resource memory(buffer, sizeof buffer);
    for (std::string_view segment : split(path.substr(1), '/', memory)) {
        bool is_id = segment.find_first_not_of("0123456789") == segment.npos;
        key.append("/").append(is_id ? ":id" : segment);
    }
}

static void record(Summary &summary, const std::string &line) {
    std::byte buffer[1024 + 192];
    std::pmr::monotonic_buffer_resource memory(buffer, sizeof buffer);
    auto fields = split(line, ' ', memory);
    if (fields.size() < 11)
        return;
    std::string_view query = fields[6], path = take(query, '?');
    summary.tracked += is_tracked(query);

    std::pmr::string key(fields[5].substr(1), &memory);
    key += ' ';
    append_route(key, path);
    long milliseconds = std::stol(std::string(fields.back()));
    auto found = summary.routes.find(std::string_view(key));
    Route &route = found != summary.routes.end() ? found->second : summary.routes[std::string(key)];
    route.requests++;
    route.errors += fields[8] >= "500";
    route.milliseconds += milliseconds;
    if (milliseconds > 990)
        summary.slow.push_back(line);
}

int main(int argc, char **argv) {
    std::ifstream log(argc > 1 ? argv[1] : "");
    if (!log) {
        std::cerr << "usage: after FILE\n";
        return 2;
    }
    Summary summary;
    for (std::string line; std::getline(log, line);)
        record(summary, line);
    for (const auto &[key, route] : summary.routes)
        std::cout << key << ": " << route.requests << " requests, " << route.errors << " errors, "
                  << route.milliseconds / route.requests << " ms\n";
    std::cout << summary.tracked << " tracked, " << summary.slow.size() << " slow\n";
}
