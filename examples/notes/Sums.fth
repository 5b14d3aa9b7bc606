\ A console program for the reference guest. With Retro68 it would be a .bin of your unit tests.
: main  console  ." 2 + 2 = " 2 2 + . cr  ." OK" cr ;
