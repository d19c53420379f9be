"""LiteEth's RGMII PHY, MAC, ARP, IP and UDP, generated as the Verilog module `liteeth`."""

import re
from types import SimpleNamespace

from liteeth.common import arp_table_request_layout, arp_table_response_layout
from liteeth.core.arp import LiteEthARP
from liteeth.core.ip import LiteEthIP
from liteeth.core.udp import LiteEthUDP
from liteeth.mac import LiteEthMAC
from liteeth.phy.ecp5rgmii import LiteEthPHYRGMII
from litex.build.lattice.common import lattice_ecp5_trellis_special_overrides
from litex.gen.fhdl.verilog import convert
from litex.soc.interconnect.stream import Endpoint
from migen import Cat, ClockDomain, Module, Mux, Signal

from segsnn.boards.clocks import LINK_HZ
from segsnn.hw.link.packets import UDP_PORT


def generate(*, ip: int, mac: int, tx_delay: float, rx_delay: float) -> str:
    """An address at its ports is a UDP port, an IP address and a MAC address, low bits first."""
    m = Module()
    m.clock_domains.cd_sys = ClockDomain("sys")
    ports = {m.cd_sys.clk, m.cd_sys.rst}

    def port(name: str, width: int = 1) -> Signal:
        signal = Signal(width, name_override=name)
        ports.add(signal)
        return signal

    clocks = SimpleNamespace(rx=port("rx_clk"), tx=port("tx_clk"))
    pads = SimpleNamespace(
        rx_ctl=port("rx_ctrl"),
        rx_data=port("rx_data", 4),
        tx_ctl=port("tx_ctrl"),
        tx_data=port("tx_data", 4),
    )
    m.submodules.phy = phy = LiteEthPHYRGMII(clocks, pads, False, tx_delay, rx_delay)
    m.submodules.mac = link = LiteEthMAC(
        phy,
        dw=32,
        with_sys_datapath=True,
        tx_cdc_depth=16,
        tx_cdc_buffered=True,
        rx_cdc_buffered=True,
    )
    # ARP only answers. A reply goes to the MAC address that its request came from, because
    # looking up a sender that does not exist would block all sending for 0.8 s. There is no
    # ICMP either: a ping that misstates its length can fill LiteEth's echo buffer for good.
    m.submodules.arp = LiteEthARP(link, mac, ip, LINK_HZ, dw=32)
    table = SimpleNamespace(
        request=Endpoint(arp_table_request_layout), response=Endpoint(arp_table_response_layout)
    )
    m.submodules.ip = network = LiteEthIP(link, mac, ip, table, with_broadcast=False, dw=32)
    m.submodules.udp = udp = LiteEthUDP(network, ip, dw=32)
    socket = udp.crossbar.get_port(UDP_PORT, dw=32)
    incoming, outgoing, status = socket.source, socket.sink, phy.rx.inband_status.fields
    # LiteEth would broadcast its reply to these.
    group = (incoming.ip_address[:8] == 0xFF) | (incoming.ip_address[28:] == 0xE)
    m.comb += [
        phy.crg._reset.storage.eq(m.cd_sys.rst),
        port("carrier").eq(status.link_status & (status.clock_speed == 0b10)),
        table.request.ready.eq(1),
        table.response.valid.eq(1),
        incoming.ready.eq(1),
        port("incoming_valid").eq(incoming.valid & ~group),
        port("incoming", 33).eq(Cat(incoming.data, incoming.last)),
        port("sender", 96).eq(
            Cat(incoming.src_port, incoming.ip_address, link.depacketizer.source.sender_mac)
        ),
        outgoing.valid.eq(port("outgoing_valid")),
        port("outgoing_ready").eq(outgoing.ready),
        Cat(outgoing.data, outgoing.last).eq(port("outgoing", 33)),
        outgoing.last_be.eq(Mux(outgoing.last, 0b1000, 0)),
        outgoing.src_port.eq(UDP_PORT),
        outgoing.length.eq(port("length", 9) << 2),
        Cat(outgoing.dst_port, outgoing.ip_address, table.response.mac_address).eq(
            port("recipient", 96)
        ),
    ]
    overrides = lattice_ecp5_trellis_special_overrides
    text = convert(m, ports, "liteeth", special_overrides=overrides, attr_translate={}).main_source
    # Comments hold the date, which would defeat the cache. The shallow FIFOs suit LUT RAM.
    text = re.sub(r"//.*|`timescale.*", "", text)
    return re.sub(r"(?m)^reg \[\d+:0\] \w+\[0:", r'(* ram_style = "distributed" *) \g<0>', text)
