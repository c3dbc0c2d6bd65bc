// Templates, virtual calls and static objects, with nothing thrown.
#include <algorithm>
#include <cstdio>
#include <functional>
#include <memory>
#include <vector>

struct Shape {
    virtual ~Shape() {}
    virtual double area() const = 0;
};

struct Square : Shape {
    double side;
    explicit Square(double side) : side(side) {}
    ~Square() override { std::printf("end of %g\n", side); }
    double area() const override { return side * side; }
};

static Square global(2);

static int once() {
    static std::vector<int> sevens(3, 7);
    return sevens[1]++;
}

int main(int one, char **) {
    std::vector<int> numbers;
    for (int i = 0; i < 100; i++) numbers.push_back((i * 7919 + one) % 503);
    std::sort(numbers.begin(), numbers.end(), [](int a, int b) { return a > b; });
    std::shared_ptr<Shape> shape = std::make_shared<Square>(one + 0.5);
    std::function<double(int)> scaled = [shape](int by) { return shape->area() * by; };
    once();
    std::printf("%g %d\n", scaled(numbers[3]), once());
}
