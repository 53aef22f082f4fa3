#include <torch/torch.h>

int main() {
    auto left = torch::arange(1.0f, 5.0f).reshape({2, 2});
    auto right = torch::arange(5.0f, 9.0f).reshape({2, 2});
    auto expected = torch::tensor({{19.0f, 22.0f}, {43.0f, 50.0f}});
    return torch::equal(left.mm(right), expected) ? 0 : 1;
}
