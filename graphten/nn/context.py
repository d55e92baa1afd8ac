"""Context features, which decide the edges between stages."""

from torch import Tensor
from torch.nn.functional import conv2d


def dilated_context(x: Tensor, kernel_size: int = 3, dilation: int = 1) -> Tensor:
    r"""The mean of each position's dilated neighbourhood, without its centre (Eq. 2).

    .. math::
        F_c[u, v] = \frac{1}{k^2 - 1} \sum_{(i, j) \ne (0, 0)} F[u + i d, v + j d]

    Positions beyond the border count as zero.

    Args:
        x: (B, C, H, W), which is also the shape of the result.
        kernel_size: The odd side :math:`k` of the neighbourhood, 3 or more.
        dilation: The step :math:`d` between its positions.
    """
    if kernel_size < 3 or kernel_size % 2 == 0:
        raise ValueError(f"kernel_size is {kernel_size}; it must be odd and at least 3")
    channels, reach = x.shape[1], kernel_size // 2
    kernel = x.new_full((channels, 1, kernel_size, kernel_size), 1 / (kernel_size**2 - 1))
    kernel[..., reach, reach] = 0
    return conv2d(x, kernel, padding=reach * dilation, dilation=dilation, groups=channels)
