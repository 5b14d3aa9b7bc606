"""Reading the screen. All here but `phrases` and `extra` needs the extra `ocr`."""
