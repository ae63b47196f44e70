// Summarises a web server's access log: `before FILE`.

#include <fstream>
#include <iostream>
#include <map>
#include <string>
#include <string_view>
#include <vector>

struct Route {
    long requests = 0, errors = 0, milliseconds = 0;
};

struct Summary {
    std::map<std::string, Route> routes;
    long tracked = 0;
    std::vector<std::string> slow;
};

// Removes and returns what precedes the first separator.
static std::string_view take(std::string_view &text, char separator) {
    std::string_view part = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    return part;
}

static std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    while (!text.empty())
        parts.push_back(take(text, separator));
    return parts;
}

static bool is_tracked(std::string_view query) {
    std::map<std::string_view, std::string_view> parameters;
    while (!query.empty()) {
        std::string_view pair = take(query, '&'), key = take(pair, '=');
        parameters[key] = pair;
    }
    return parameters.count("utm_source") && parameters.count("page");
}

// `/users/17/orders` is `/users/:id/orders`.
static void append_route(std::string &key, std::string_view path) {
    for (std::string_view segment : split(path.substr(1), '/')) {
        bool is_id = segment.find_first_not_of("0123456789") == segment.npos;
        key.append("/").append(is_id ? ":id" : segment);
    }
}

static void record(Summary &summary, const std::string &line) {
    auto fields = split(line, ' ');
    if (fields.size() < 11)
        return;
    std::string_view query = fields[6], path = take(query, '?');
    summary.tracked += is_tracked(query);

    std::string key(fields[5].substr(1));
    key += ' ';
    append_route(key, path);
    long milliseconds = std::stol(std::string(fields.back()));
    Route &route = summary.routes[key];
    route.requests++;
    route.errors += fields[8] >= "500";
    route.milliseconds += milliseconds;
    if (milliseconds > 990)
        summary.slow.push_back(line);
}

int main(int argc, char **argv) {
    std::ifstream log(argc > 1 ? argv[1] : "");
    if (!log) {
        std::cerr << "usage: before FILE\n";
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
