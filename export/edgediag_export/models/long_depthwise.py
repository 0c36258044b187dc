"""A depthwise convolution with a long kernel that is quick to train on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.fft import irfft, rfft

_FEWEST_FFT_TAPS = 16


class LongDepthwise(nn.Conv1d):
    """Same-length depthwise convolution, computed by FFT where that is several times faster."""

    def __init__(self, channels: int, taps: int, dilation: int) -> None:
        self.span = dilation * (taps - 1)
        super().__init__(
            channels,
            channels,
            taps,
            padding=self.span // 2,
            dilation=dilation,
            groups=channels,
            bias=False,
        )

    def forward(self, input: Tensor) -> Tensor:
        # An exporter traces one window, and must see a convolution.
        is_traced = not self.training and input.shape[0] == 1
        if is_traced or input.is_cuda or self.kernel_size[0] < _FEWEST_FFT_TAPS:
            # An even kernel reaches one step further ahead than back.
            return super().forward(nn.functional.pad(input, (0, 1)) if self.span % 2 else input)
        kernel = self.weight.new_zeros(self.out_channels, self.span + 1)
        kernel[:, :: self.dilation[0]] = self.weight[:, 0].flip(-1)
        output: Tensor = _Convolution.apply(input, kernel)  # type: ignore[no-untyped-call]
        return output


class _Convolution(torch.autograd.Function):
    """By FFT. torch's own gradient of a real transform is a complex one, of twice the work."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor) -> Tensor:
        length, taps = x.shape[-1], kernel.shape[-1]
        ahead = taps // 2
        # Wrap-around that lands in the discarded margin does no harm, so one reach is enough.
        size = _quick_size(max(length + ahead, taps))
        ctx.sizes = length, taps, size
        # With the kernel centred on the first step, the output starts where the input does.
        centred = nn.functional.pad(kernel, (0, size - taps)).roll(-ahead, -1)
        signal, response = rfft(x, size), rfft(centred)
        ctx.save_for_backward(signal, response)
        output: Tensor = irfft(signal * response, size)[..., :length]
        return output.contiguous()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        (signal, response), (length, taps, size) = ctx.saved_tensors, ctx.sizes
        spectrum = rfft(gradient, size)
        of_centred = irfft(torch.linalg.vecdot(signal, spectrum, dim=0), size)
        of_x = irfft(spectrum.mul_(response.conj()), size)
        return of_x[..., :length], of_centred.roll(taps // 2, -1)[:, :taps]


def _quick_size(least: int) -> int:
    """The next of 4, 5, 6 or 8 times a power of two."""
    unit = 1 << max(least.bit_length() - 3, 0)
    return next(each * unit for each in (4, 5, 6, 8) if each * unit >= least)
