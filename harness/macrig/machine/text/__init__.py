"""Reading text from the screen. Every module but `phrases` and `ocr_loader` needs the extra `ocr`."""
