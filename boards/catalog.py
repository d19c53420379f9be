"""The supported boards."""

from segsnn.boards.ecpix5 import ECPIX5
from segsnn.boards.ulx3s import ULX3S

BOARDS = {board.name: board for board in (ECPIX5, ULX3S)}
