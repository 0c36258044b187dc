"""A depthwise convolution with a long kernel that is quick to train on a CPU."""

import torch
from torch import Tensor, nn


class LongDepthwise(nn.Conv1d):
    """Same-length depthwise convolution, computed by FFT where that is several times faster."""

    def __init__(self, channels: int, taps: int, dilation: int) -> None:
        self.reach = dilation * (taps - 1) // 2
        super().__init__(
            channels,
            channels,
            taps,
            padding=self.reach,
            dilation=dilation,
            groups=channels,
            bias=False,
        )

    def forward(self, input: Tensor) -> Tensor:
        # An exporter traces one window, and must see a convolution.
        if input.is_cuda or (not self.training and input.shape[0] == 1):
            return super().forward(input)
        length = input.shape[-1]
        # Wrap-around that lands in the discarded margin does no harm, so one reach is enough.
        size = -(-max(length + self.reach, 2 * self.reach + 1) // 64) * 64
        kernel = self.weight.new_zeros(self.out_channels, 2 * self.reach + 1)
        kernel[:, :: self.dilation[0]] = self.weight[:, 0].flip(-1)
        spectrum = torch.fft.rfft(input, size) * torch.fft.rfft(kernel, size)
        output: Tensor = torch.fft.irfft(spectrum, size)[..., self.reach : self.reach + length]
        return output.contiguous()
