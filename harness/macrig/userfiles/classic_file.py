"""The classic Mac file that users load and save."""

from macrig.classic.files import MacFile

ClassicFile = MacFile
