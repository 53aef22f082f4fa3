int module_is_whole = 1;
