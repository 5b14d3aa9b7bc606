\ Shows one alert, and quits when OK is pressed.

: main  ( -- )  s" Hello from macrig" alert ;
