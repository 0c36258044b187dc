"""A depthwise convolution with a long kernel that is quick to train on a CPU."""

import torch
from torch import Tensor, nn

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
        length, ahead = input.shape[-1], self.span - self.span // 2
        # Wrap-around that lands in the discarded margin does no harm, so one reach is enough.
        size = -(-max(length + ahead, self.span + 1) // 64) * 64
        kernel = self.weight.new_zeros(self.out_channels, self.span + 1)
        kernel[:, :: self.dilation[0]] = self.weight[:, 0].flip(-1)
        spectrum = torch.fft.rfft(input, size) * torch.fft.rfft(kernel, size)
        output: Tensor = torch.fft.irfft(spectrum, size)[..., ahead : ahead + length]
        return output.contiguous()
